package com.example;

import java.io.IOException;
import java.util.*;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.*;

/** A MapReduce job that reads lines of `shop,amount`, and writes each shop's mean of the amounts above zero. */
public class Totals extends Configured implements Tool {
    public static class Parse extends Mapper<LongWritable, Text, Text, LongWritable> {
        protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
            String[] fields = line.toString().split(",");
            context.write(new Text(fields[0]), new LongWritable(Long.parseLong(fields[1])));
        }
    }

    public static class Mean extends Reducer<Text, LongWritable, Text, LongWritable> {
        protected void reduce(Text shop, Iterable<LongWritable> amounts, Context context)
                throws IOException, InterruptedException {
            List<Long> kept = new LinkedList<>();
            amounts.forEach(amount -> { if (amount.get() > 0) kept.add(amount.get()); });
            context.write(shop, new LongWritable(kept.stream().mapToLong(amount -> amount).sum() / kept.size()));
        }
    }

    public int run(String[] paths) throws Exception {
        Job job = Job.getInstance(getConf(), "shop-totals");
        job.setJarByClass(Totals.class);
        job.setMapperClass(Parse.class);
        job.setReducerClass(Mean.class);
        job.setOutputKeyClass(Text.class);
        job.setOutputValueClass(LongWritable.class);
        FileInputFormat.addInputPath(job, new Path(paths[0]));
        FileOutputFormat.setOutputPath(job, new Path(paths[1]));
        return job.waitForCompletion(true) ? 0 : 1;
    }

    public static void main(String[] arguments) throws Exception {
        System.exit(ToolRunner.run(new Totals(), arguments));
    }
}
