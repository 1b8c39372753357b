import java.nio.file.Path;
import java.time.Duration;
import java.util.Properties;
import org.apache.avro.Schema;
import org.apache.avro.generic.*;
import org.apache.kafka.common.serialization.*;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.kstream.*;

/**
 * The window counts and the stream-table join of bench/internal/jobs on Kafka Streams, as a peer to measure against.
 * Arguments: SCHEMA_DIR REGISTRY_URL TOPIC_PREFIX windows|rekeyed-windows|join [streams.setting=value]...
 *
 * <p>The schemas are in bench/internal/jobs/schemas. Compile it together with ParentChild.java, whose Avro serde it uses.
 * The job rekeyed-windows takes its grace from the system property grace.ms.
 * It names no kind of store, so the setting dsl.store.suppliers.class chooses between RocksDB and memory.
 */
public class Jobs {
  public static void main(String[] args) throws Exception {
    ParentChild.schemas = Path.of(args[0]);
    ParentChild.registry = args[1];
    String prefix = args[2];
    var config = new Properties();
    for (int i = 4; i < args.length; i++) config.put(args[i].split("=", 2)[0], args[i].split("=", 2)[1]);

    // Only settings that the builder sees choose the stores and optimize the topology.
    var builder = new StreamsBuilder(new TopologyConfig(new StreamsConfig(config)));
    KStream<String, GenericRecord> clicks = builder.stream(prefix + "clicks", Consumed.with(Serdes.String(), values(prefix + "clicks", "click")));
    switch (args[3]) {
      case "windows" -> countByMinute(clicks.groupByKey(), Duration.ofSeconds(10), prefix);
      case "rekeyed-windows" -> countByMinute(byUser(clicks), Duration.ofMillis(Long.getLong("grace.ms")), prefix);
      case "join" -> joinToUsers(builder, clicks, prefix);
      default -> throw new IllegalArgumentException("the job \"" + args[3] + "\" is not windows, rekeyed-windows or join");
    }

    var app = new KafkaStreams(builder.build(config), config);
    app.setStateListener((now, before) -> {
      System.out.println(now);
      if (now == KafkaStreams.State.ERROR) Runtime.getRuntime().halt(1);
    });
    Runtime.getRuntime().addShutdownHook(new Thread(app::close));
    app.start();
  }

  /** The count needs no value, so none is repartitioned. */
  static KGroupedStream<String, String> byUser(KStream<String, GenericRecord> clicks) {
    return clicks.map((key, click) -> KeyValue.pair(key.substring(0, key.indexOf('/')), ""))
        .groupByKey(Grouped.with(Serdes.String(), Serdes.String()));
  }

  /** The record cache merges the updates of a window within a commit. */
  static void countByMinute(KGroupedStream<String, ?> byUser, Duration grace, String prefix) {
    Duration size = Duration.ofMinutes(1);
    byUser.windowedBy(TimeWindows.ofSizeAndGrace(size, grace))
        .count()
        .toStream()
        .to(prefix + "counts", Produced.with(WindowedSerdes.timeWindowedSerdeFrom(String.class, size.toMillis()), Serdes.Long()));
  }

  /** With topology.optimization the table's own topic is its changelog, so the job writes nothing but its output. */
  static void joinToUsers(StreamsBuilder builder, KStream<String, GenericRecord> clicks, String prefix) throws Exception {
    Schema schema = ParentChild.schema("visit");
    KTable<String, GenericRecord> users = builder.table(prefix + "users", Consumed.with(Serdes.String(), values(prefix + "users", "user")));
    clicks.join(users, (click, user) -> {
      // A visit is a click's fields and then a user's. Positions spare a lookup by name.
      GenericRecord visit = new GenericData.Record(schema);
      for (int i = 0; i < 4; i++) visit.put(i, click.get(i));
      for (int i = 0; i < 3; i++) visit.put(4 + i, user.get(i));
      return visit;
    }).to(prefix + "visits", Produced.with(Serdes.String(), values(prefix + "visits", "visit")));
  }

  static Serde<GenericRecord> values(String topic, String schema) throws Exception {
    return ParentChild.avro(topic + "-value", ParentChild.schema(schema));
  }
}
