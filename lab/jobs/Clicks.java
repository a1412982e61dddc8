package com.example;

import java.util.*;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** A Flink job over 200 clicks. Its argument chooses what goes wrong: none, bug, once or heap. */
public class Clicks extends RichMapFunction<Long, Long> {
    private final List<long[]> sessions = new ArrayList<>();
    private final String trouble;

    Clicks(String trouble) {
        this.trouble = trouble;
    }

    public Long map(Long click) throws Exception {
        Thread.sleep(40);
        if (trouble.equals("heap")) sessions.add(new long[2_000_000]);
        if (trouble.equals("bug") && click == 30) return (long) "id".substring(5).length();
        if (trouble.equals("once") && click == 30 && getRuntimeContext().getTaskInfo().getAttemptNumber() == 0) {
            new java.net.Socket("127.0.0.1", 8500).close();
        }
        return click;
    }

    public static void main(String[] arguments) throws Exception {
        var environment = StreamExecutionEnvironment.getExecutionEnvironment();
        environment.fromSequence(1, 200).map(new Clicks(arguments[0])).name("sessions").filter(click -> click > 198).print();
        environment.execute("clicks");
    }
}
