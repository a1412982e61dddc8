import java.io.BufferedReader;
import java.io.FileReader;
import java.util.Base64;
import java.util.HashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Writes as Spark writes an event log: it flushes, and keeps the file open. A line with only a path closes it. */
public class FlushingWriter {
    public static void main(String[] arguments) throws Exception {
        var files = FileSystem.get(new Configuration());
        var open = new HashMap<String, FSDataOutputStream>();
        var orders = new BufferedReader(new FileReader(arguments[0]));
        for (String line; (line = orders.readLine()) != null; System.out.println("done")) {
            String[] words = line.split(" ");
            if (words.length == 1) {
                open.remove(words[0]).close();
                continue;
            }
            if (!open.containsKey(words[0])) {
                open.put(words[0], files.create(new Path(words[0])));
            }
            open.get(words[0]).write(Base64.getDecoder().decode(words[1]));
            open.get(words[0]).hflush();
        }
    }
}
