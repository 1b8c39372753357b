import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.AlterConfigPolicy;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/**
 * Holds topics to the limits that Confluent Cloud documents for its smallest clusters. Its rule of
 * three replicas is left out, so that one node will do. A setting that cannot be edited there is refused.
 */
public final class HostedTopicPolicy implements CreateTopicPolicy, AlterConfigPolicy {
  private record Range(long least, long most) {}

  private static final Map<String, Range> RANGES = Map.of(
      "delete.retention.ms", new Range(0, 60_566_400_000L),
      "max.compaction.lag.ms", new Range(604_800_000, Long.MAX_VALUE),
      "max.message.bytes", new Range(0, 8 << 20),
      "min.insync.replicas", new Range(1, 2),
      "segment.bytes", new Range(50 << 20, 1 << 30),
      "segment.ms", new Range(600_000, Long.MAX_VALUE));

  private static final Set<String> UNLIMITED = Set.of(
      "cleanup.policy", "message.timestamp.after.max.ms", "message.timestamp.before.max.ms",
      "message.timestamp.type", "min.compaction.lag.ms", "retention.bytes", "retention.ms");

  @Override
  public void validate(CreateTopicPolicy.RequestMetadata request) {
    checkAll(request.topic(), request.configs());
  }

  @Override
  public void validate(AlterConfigPolicy.RequestMetadata request) {
    if (request.resource().type() == ConfigResource.Type.TOPIC) {
      checkAll(request.resource().name(), request.configs());
    }
  }

  private static void checkAll(String topic, Map<String, String> settings) {
    // The broker creates its own topics through both policies.
    if (!topic.startsWith("__")) {
      settings.forEach(HostedTopicPolicy::check);
    }
  }

  private static void check(String name, String value) {
    if (value == null || UNLIMITED.contains(name)) {
      return;
    }
    Range range = RANGES.get(name);
    if (range == null) {
      throw new PolicyViolationException("the topic setting '" + name + "' cannot be edited");
    }
    long number = Long.parseLong(value.trim());
    if (number < range.least() || number > range.most()) {
      throw new PolicyViolationException(
          "the topic setting '" + name + "' is " + value + ", and must be from " + range.least() + " to " + range.most());
    }
  }

  @Override
  public void configure(Map<String, ?> configs) {}

  @Override
  public void close() {}
}
