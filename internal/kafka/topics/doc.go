// Package topics looks after an app's topics, as Kafka Streams' InternalTopicManager does.
//
// [Prepare] runs at each start. It first checks, and changes nothing: the ACLs, that each topic
// is still the one that the manifest lists, that this release can go on from the last, and that
// no other app owns an internal topic. It then creates the missing topics, repairs
// settings that would lose records, claims the new internal topics, and last writes the manifest.
//
// [Manager.Audit] repeats the checks of topics and the repairs while the app runs. Before it
// raises a changelog's delete.retention.ms it records a meta.RetentionGap, so that
// a local store that may have missed a deletion is rebuilt.
package topics
