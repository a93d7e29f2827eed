import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.kafka.common.errors.InvalidConfigurationException;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.AlterConfigPolicy;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/**
 * Refuses topic settings by the rules in a file, which it reads anew each time. A line is a regular
 * expression for keys and then "never", "unknown", "min N" or "max N". A negative value is no limit.
 */
public class RulesPolicy implements CreateTopicPolicy, AlterConfigPolicy {
  private Path rules;

  @Override
  public void configure(Map<String, ?> settings) {
    rules = Path.of(settings.get("policy.rules.file").toString());
  }

  @Override
  public void validate(CreateTopicPolicy.RequestMetadata request) {
    if (!request.topic().matches("__consumer_offsets|__transaction_state")) check(request.configs());
  }

  @Override
  public void validate(AlterConfigPolicy.RequestMetadata request) {
    if (!request.resource().name().matches("__consumer_offsets|__transaction_state")) {
      check(request.configs());
    }
  }

  private void check(Map<String, String> settings) {
    try {
      for (String line : Files.readAllLines(rules)) {
        String[] rule = line.split(" ");
        settings.forEach((key, value) -> {
          if (key.matches(rule[0]) && value != null) apply(rule, value);
        });
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  // Its words name no setting, since a client cannot count on that.
  private static void apply(String[] rule, String value) {
    if (rule[1].equals("unknown")) throw new InvalidConfigurationException("No such setting here");
    if (!rule[1].equals("never")) {
      long number = Long.parseLong(value) < 0 ? Long.MAX_VALUE : Long.parseLong(value);
      long limit = Long.parseLong(rule[2]);
      if (rule[1].equals("min") ? number >= limit : number <= limit) return;
    }
    throw new PolicyViolationException("Not on this plan");
  }

  @Override
  public void close() {}
}
