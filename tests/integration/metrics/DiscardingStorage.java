import java.io.InputStream;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.server.log.remote.storage.LogSegmentData;
import org.apache.kafka.server.log.remote.storage.RemoteLogSegmentMetadata;
import org.apache.kafka.server.log.remote.storage.RemoteStorageManager;

/** Remote storage that keeps nothing, for a test that never reads old records. */
public class DiscardingStorage implements RemoteStorageManager {
  public Optional<RemoteLogSegmentMetadata.CustomMetadata> copyLogSegmentData(
      RemoteLogSegmentMetadata segment, LogSegmentData data) {
    return Optional.empty();
  }

  public InputStream fetchLogSegment(RemoteLogSegmentMetadata segment, int start) {
    return InputStream.nullInputStream();
  }

  public InputStream fetchLogSegment(RemoteLogSegmentMetadata segment, int start, int end) {
    return InputStream.nullInputStream();
  }

  public InputStream fetchIndex(RemoteLogSegmentMetadata segment, IndexType type) {
    return InputStream.nullInputStream();
  }

  public void deleteLogSegmentData(RemoteLogSegmentMetadata segment) {}

  public void configure(Map<String, ?> settings) {}

  public void close() {}
}
