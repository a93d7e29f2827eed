import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** BOOTSTRAP TOPIC CODEC...: writes one batch with Java's producer to a partition for each codec. */
public class WriteCodecs {
  public static void main(String[] args) throws Exception {
    for (int partition = 0; partition < args.length - 2; partition++) {
      Map<String, Object> settings = Map.of("bootstrap.servers", args[0], "compression.type",
          args[partition + 2], "batch.size", 500_000, "linger.ms", 60_000);
      try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
        for (int n = 0; n < 300; n++) {
          var record = new ProducerRecord<>(args[1], partition, "k" + n, n == 7 ? null : (n + " ").repeat(80));
          record.headers().add("number", ("" + n).getBytes()).add("nothing", null);
          producer.send(record);
        }
      }
    }
  }
}
