import com.fasterxml.jackson.databind.ObjectMapper;
import java.net.*;
import java.nio.charset.StandardCharsets;
import java.security.*;
import java.time.*;
import java.time.format.DateTimeFormatter;
import java.util.*;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.security.auth.Subject;
import javax.security.auth.callback.*;
import javax.security.auth.login.AppConfigurationEntry;
import javax.security.auth.spi.LoginModule;
import javax.security.sasl.*;
import org.apache.kafka.common.errors.SaslAuthenticationException;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.*;

/**
 * Lets a broker check both of MSK's IAM logins. The secret of a key is "secret-marker-" and its id, and
 * one that starts with ASIA needs the session token "session/marker+" and its id. It logs each id that
 * it accepts.
 */
public class IamBroker {
  static final String REGION = "eu-west-1";
  static final String MECHANISM = "AWS_MSK_IAM";
  static final List<String> SIGNED = List.of("Action", "X-Amz-Algorithm", "X-Amz-Credential", "X-Amz-Date",
      "X-Amz-Expires", "X-Amz-Security-Token", "X-Amz-SignedHeaders");

  static byte[] bytes(String text) { return text.getBytes(StandardCharsets.UTF_8); }

  static String sha256(String text) throws GeneralSecurityException {
    return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(bytes(text)));
  }

  /** The names of `fields` are in lower case. Returns when the signature expires. */
  static Instant check(String host, Map<String, String> fields) throws GeneralSecurityException {
    String[] credential = fields.get("x-amz-credential").split("/", 2);
    String id = credential[0], time = fields.get("x-amz-date");
    String scope = time.substring(0, 8) + "/" + REGION + "/kafka-cluster/aws4_request";
    StringJoiner query = new StringJoiner("&");
    for (String name : SIGNED) {
      String value = fields.get(name.toLowerCase());
      if (value != null) query.add(name + "=" + URLEncoder.encode(value, StandardCharsets.UTF_8));
    }
    String request = String.join("\n", "GET", "/", query.toString(), "host:" + host, "", "host", sha256(""));
    List<String> steps = new ArrayList<>(List.of(scope.split("/")));
    steps.add(String.join("\n", "AWS4-HMAC-SHA256", time, scope, sha256(request)));
    byte[] key = bytes("AWS4secret-marker-" + id);
    for (String step : steps) {
      Mac mac = Mac.getInstance("HmacSHA256");
      mac.init(new SecretKeySpec(key, "HmacSHA256"));
      key = mac.doFinal(bytes(step));
    }
    Instant end = OffsetDateTime.parse(time, DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmssX")).toInstant()
        .plusSeconds(Long.parseLong(fields.get("x-amz-expires")));
    String session = id.startsWith("ASIA") ? "session/marker+" + id : null;
    if (!HexFormat.of().formatHex(key).equals(fields.get("x-amz-signature")) || end.isBefore(Instant.now())
        || !"kafka-cluster:Connect".equals(fields.get("action"))
        || !Objects.equals(session, fields.get("x-amz-security-token"))) {
      throw new GeneralSecurityException("Access denied");
    }
    System.out.println("IAM accepted " + id + ".");
    return end;
  }

  /** For OAUTHBEARER. AWS_MSK_IAM only needs it to be there. */
  public static class Handler implements AuthenticateCallbackHandler {
    record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
        implements OAuthBearerToken {}

    public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> entries) {}
    public void close() {}

    public void handle(Callback[] callbacks) throws UnsupportedCallbackException {
      if (!(callbacks[0] instanceof OAuthBearerValidatorCallback callback)) {
        throw new UnsupportedCallbackException(callbacks[0]);
      }
      try {
        URI url = URI.create(new String(Base64.getUrlDecoder().decode(callback.tokenValue())));
        Map<String, String> fields = new HashMap<>();
        for (String pair : url.getRawQuery().split("&")) {
          String[] parts = pair.split("=", 2);
          fields.put(parts[0].toLowerCase(), URLDecoder.decode(parts[1], StandardCharsets.UTF_8));
        }
        Instant end = check("kafka." + REGION + ".amazonaws.com", fields);
        callback.token(new Token(callback.tokenValue(), Set.of(), end.toEpochMilli(), "iam", null));
      } catch (GeneralSecurityException | RuntimeException refusal) {
        callback.error("invalid_token", null, null);
      }
    }
  }

  static class Server implements SaslServer {
    boolean complete;

    @SuppressWarnings("unchecked")
    public byte[] evaluateResponse(byte[] message) {
      try {
        Map<String, String> fields = new ObjectMapper().readValue(message, Map.class);
        if (!fields.get("version").equals("2020_10_22")) throw new GeneralSecurityException("Unknown version");
        check(fields.get("host"), fields);
      } catch (Exception refusal) {
        throw new SaslAuthenticationException("[request-1]: " + refusal.getMessage());
      }
      complete = true;
      return bytes("{\"version\":\"2020_10_22\",\"request-id\":\"request-1\"}");
    }

    public String getMechanismName() { return MECHANISM; }
    public boolean isComplete() { return complete; }
    public String getAuthorizationID() { return "iam"; }
    public byte[] unwrap(byte[] bytes, int start, int length) { throw new IllegalStateException(); }
    public byte[] wrap(byte[] bytes, int start, int length) { throw new IllegalStateException(); }
    public Object getNegotiatedProperty(String name) { return null; }
    public void dispose() {}
  }

  /** Loading it offers AWS_MSK_IAM. */
  public static class Module implements LoginModule, SaslServerFactory {
    static {
      Security.addProvider(new Provider("IamBroker", "1", "") {
        { put("SaslServerFactory." + MECHANISM, Module.class.getName()); }
      });
    }

    public SaslServer createSaslServer(
        String mechanism, String protocol, String host, Map<String, ?> options, CallbackHandler handler) {
      return new Server();
    }

    public String[] getMechanismNames(Map<String, ?> options) { return new String[] {MECHANISM}; }
    public void initialize(Subject subject, CallbackHandler handler, Map<String, ?> shared, Map<String, ?> options) {}
    public boolean login() { return true; }
    public boolean commit() { return true; }
    public boolean abort() { return false; }
    public boolean logout() { return true; }
  }
}
