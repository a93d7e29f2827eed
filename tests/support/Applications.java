import java.io.*;
import java.net.*;
import java.nio.file.*;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;

/**
 * Java's producer and consumer, run by one-line commands on the loopback port that this prints. Each
 * value is a number, and the logs have a line "TOPIC PARTITION NUMBER" for each record.
 */
public class Applications {
  static final ExecutorService threads = Executors.newCachedThreadPool();
  static final Map<String, Live> live = new HashMap<>();
  static long nextNumber = 0;
  static volatile boolean clusterLost;

  static class Live {
    volatile boolean stopping;
    Future<?> done;
  }

  public static void main(String[] args) throws Exception {
    var server = new ServerSocket(0, 10, InetAddress.getLoopbackAddress());
    System.out.println(server.getLocalPort());
    while (true) {
      try (var client = server.accept()) {
        String line = new BufferedReader(new InputStreamReader(client.getInputStream())).readLine();
        String answer = "ok";
        try {
          run(line.split(" "));
        } catch (Exception failure) {
          answer = failure.toString().replace('\n', ' ');
        }
        client.getOutputStream().write((answer + "\n").getBytes());
      }
    }
  }

  static void run(String[] words) throws Exception {
    switch (words[0]) {
      // write BOOTSTRAP TOPIC FROM COUNT KEYS PER_TRANSACTION
      case "write" -> write(words[1], words[2], Long.parseLong(words[3]), Long.parseLong(words[4]),
          Long.parseLong(words[5]), Integer.parseInt(words[6]));
      // read BOOTSTRAP GROUP TOPICS LOG COUNT, where -1 reads to the end
      case "read" -> consume(words[1], words[2], words[3], words[4], Long.parseLong(words[5]), null);
      // Until clients are started again, a stop does not wait for their cluster.
      case "lost" -> clusterLost = true;
      case "stop" -> {
        Live each = live.remove(words[1]);
        each.stopping = true;
        each.done.get();
      }
      default -> {
        clusterLost = false;
        Live each = new Live();
        live.put(words[0], each);
        each.done = threads.submit(() -> {
          // producers BOOTSTRAP PLAIN_TOPIC TRANSACTIONAL_TOPIC LOG
          if (words[0].equals("producers")) produce(words[1], words[2], words[3], words[4], each);
          // consumers BOOTSTRAP GROUP TOPICS LOG
          else consume(words[1], words[2], words[3], words[4], Long.MAX_VALUE, each);
          return null;
        });
      }
    }
  }

  static KafkaProducer<String, String> producer(String bootstrap, boolean transactional, int timeoutMs) {
    var settings = new HashMap<String, Object>(Map.of("bootstrap.servers", bootstrap, "linger.ms", 2,
        "retry.backoff.ms", 10, "max.block.ms", timeoutMs, "transaction.timeout.ms", timeoutMs));
    if (transactional) settings.put("transactional.id", UUID.randomUUID().toString());
    var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    if (transactional) producer.initTransactions();
    return producer;
  }

  /** Every third transaction follows an aborted one, whose numbers are negative. */
  static void write(String bootstrap, String topic, long from, long count, long keys, int perTransaction)
      throws Exception {
    boolean transactional = perTransaction > 0;
    var random = new Random(from);
    try (var producer = producer(bootstrap, transactional, 60_000)) {
      Future<?> last = null;
      for (long n = from, round = 0; n < from + count; round++) {
        if (transactional && round % 3 == 2) {
          producer.beginTransaction();
          for (int i = 1; i < 6; i++) producer.send(new ProducerRecord<>(topic, "k" + i, "-" + i));
          producer.flush();
          producer.abortTransaction();
        }
        if (transactional) producer.beginTransaction();
        long end = Math.min(from + count, n + (transactional ? 1 + random.nextInt(perTransaction) : count));
        for (; n < end; n++) {
          last = producer.send(new ProducerRecord<>(topic, "k" + (keys > 0 ? random.nextLong(keys) : n), "" + n));
        }
        if (transactional) producer.commitTransaction();
      }
      last.get();
    }
  }

  /** Logs what was acknowledged, with the time. */
  static void produce(String bootstrap, String plainTopic, String transactionalTopic, String path, Live self)
      throws Exception {
    var plain = producer(bootstrap, false, 60_000);
    var transactional = producer(bootstrap, true, 20_000);
    try (var log = new PrintWriter(new FileWriter(path, true), true)) {
      while (!self.stopping) {
        long first = nextNumber;
        nextNumber += 20;
        Future<?> round = threads.submit(() -> {
          sendTen(plain, false, plainTopic, first, log);
          sendTen(transactional, true, transactionalTopic, first + 10, log);
          return null;
        });
        while (!self.stopping || !clusterLost) {
          try {
            round.get(100, TimeUnit.MILLISECONDS);
            break;
          } catch (TimeoutException stillWaiting) {
            continue;
          }
        }
        Thread.sleep(20);
      }
    } catch (ExecutionException lost) {
      lost.printStackTrace();
    } finally {
      plain.close(Duration.ZERO);
      transactional.close(Duration.ZERO);
    }
  }

  static void sendTen(KafkaProducer<String, String> producer, boolean transactional, String topic, long first,
      PrintWriter log) throws Exception {
    var sent = new TreeMap<Long, Future<RecordMetadata>>();
    if (transactional) producer.beginTransaction();
    for (long n = first; n < first + 10; n++) sent.put(n, producer.send(new ProducerRecord<>(topic, "k" + n, "" + n)));
    if (transactional) producer.commitTransaction();
    for (var each : sent.entrySet()) {
      log.println(topic + " " + each.getValue().get().partition() + " " + each.getKey() + " " + System.currentTimeMillis());
    }
  }

  /** Reads `count` records, or until it is stopped, and commits exactly what it has logged. */
  static void consume(String bootstrap, String group, String topics, String path, long count, Live self)
      throws Exception {
    var settings = new HashMap<String, Object>(Map.of("bootstrap.servers", bootstrap, "group.id", group,
        "enable.auto.commit", false, "auto.offset.reset", "earliest", "isolation.level", "read_committed",
        "max.partition.fetch.bytes", 32_768, "fetch.max.wait.ms", 20, "max.poll.records", 5000));
    // A group's name may ask for the protocol of KIP-848, whose session timeout is the broker's.
    if (group.endsWith("-848")) settings.put("group.protocol", "consumer");
    else settings.put("session.timeout.ms", 10_000);
    var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    var offsets = new HashMap<TopicPartition, OffsetAndMetadata>();
    try (var log = Files.newBufferedWriter(Path.of(path), StandardOpenOption.CREATE, StandardOpenOption.APPEND)) {
      consumer.subscribe(List.of(topics.split(",")));
      Map<TopicPartition, Long> ends = null;
      for (long left = count; left != 0 && (self == null || !self.stopping); ) {
        var records = consumer.poll(Duration.ofMillis(50));
        for (var record : records) {
          if (left == 0) break;
          left--;
          log.write(record.topic() + " " + record.partition() + " " + record.value() + "\n");
          offsets.put(new TopicPartition(record.topic(), record.partition()), new OffsetAndMetadata(record.offset() + 1));
        }
        log.flush();
        if (self != null && !records.isEmpty()) consumer.commitAsync(new HashMap<>(offsets), null);
        if (count >= 0 || consumer.assignment().isEmpty()) continue;
        if (ends == null) ends = consumer.endOffsets(consumer.assignment());
        if (ends.entrySet().stream().allMatch(end -> consumer.position(end.getKey()) >= end.getValue())) break;
      }
      if (!clusterLost) consumer.commitSync(offsets);
    } finally {
      consumer.close(Duration.ofSeconds(clusterLost ? 0 : 30));
    }
  }
}
