// Records what Kafka Streams answers for each topology below, on seeded random
// input, as JSON Lines. README.md defines the format and the topologies.
//
//   java -cp "$(scripts/kafka classpath)" Record.java OUT_DIR SEED

import static java.time.Duration.ofMillis;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.*;
import java.time.Duration;
import java.time.Instant;
import java.util.*;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.kafka.common.serialization.*;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.StreamsConfig.InternalConfig;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.state.*;

public class Record {
    public static void main(String[] args) throws IOException {
        if (args.length != 2) {
            System.err.println("usage: Record.java OUT_DIR SEED");
            System.exit(2);
        }
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "error");
        var dir = Files.createDirectories(Path.of(args[0]));
        long seed = Long.parseLong(args[1]);
        streams();
        tables();
        windows();
        joins();
        jobs();
        var json = new ObjectMapper();
        for (var t : CATALOGUE) {
            var lines = new StringBuilder();
            for (int i = 0; i < t.cases.size(); i++) {
                // A generator per case, so that a new topology changes no other file.
                var random = new Random(Objects.hash(seed, t.name, i) * 0x9E3779B97F4A7C15L);
                var params = t.cases.get(i);
                var steps = run(t, params, input(t.feeds, random, i == 0 ? 0 : 20));
                lines.append(json.writeValueAsString(object("params", params, "steps", steps))).append('\n');
            }
            Files.writeString(dir.resolve(t.name + ".jsonl"), lines);
        }
    }

    // The catalogue.

    static void streams() {
        var digits = List.of(new Feed("in", KEYS, Kind.DIGIT, 10));
        var letters = List.of(new Feed("in", KEYS, Kind.LETTER, 8));
        var two = List.of(new Feed("left", KEYS, Kind.LETTER, 8), new Feed("right", KEYS, Kind.LETTER, 8));
        add("stream-filter", digits, cases("min", "2", "5", "8"),
            c -> c.emit(c.stream("in").filter((k, v) -> digit(v) >= c.num("min"))));
        add("stream-map", digits, PLAIN,
            c -> c.emit(c.stream("in").map((k, v) -> KeyValue.pair(v, k))));
        add("stream-flatmap", digits, cases("mod", "2", "3", "4"),
            c -> c.emit(c.stream("in").flatMap((k, v) -> {
                var out = new ArrayList<KeyValue<String, String>>();
                for (int i = 0; i < digit(v) % c.num("mod"); i++) out.add(KeyValue.pair(k + "" + i, v));
                return out;
            })));
        add("stream-branch", digits, cases("min", "3", "5", "8"),
            c -> c.stream("in").split()
                .branch((k, v) -> digit(v) >= c.num("min"), Branched.withConsumer(s -> c.emit(s, "high")))
                .branch((k, v) -> digit(v) % 2 == 1, Branched.withConsumer(s -> c.emit(s, "odd")))
                .defaultBranch(Branched.withConsumer(s -> c.emit(s, "rest"))));
        add("stream-merge", two, PLAIN,
            c -> c.emit(c.stream("left").merge(c.stream("right"))));
        add("stream-count", letters, PLAIN,
            c -> c.emit(c.stream("in").groupByKey().count()));
        add("stream-reduce", letters, PLAIN,
            c -> c.emit(c.stream("in").groupByKey().reduce((acc, v) -> acc + v)));
        add("stream-aggregate", List.of(new Feed("in", KEYS, Kind.REF, 8)), cases("init", "0", "1", "100"),
            c -> c.emit(c.stream("in").groupBy((k, v) -> ref(v))
                .aggregate(() -> "" + c.num("init"), (k, v, acc) -> plus(acc, digit(v)))));
        add("cogroup", two, PLAIN,
            c -> c.emit(c.stream("left").groupByKey().<String>cogroup((k, v, acc) -> acc + v)
                .cogroup(c.stream("right").groupByKey(), (k, v, acc) -> acc + v.toUpperCase(Locale.ROOT))
                .aggregate(() -> "")));
        add("punctuate", letters, cases("interval", "1", "3", "5", "10"),
            c -> c.emit(c.stream("in").process(() -> new Ticker(c.millis("interval")))));
    }

    static void tables() {
        var digits = List.of(new Feed("in", KEYS, Kind.DIGIT, 25));
        var refs = List.of(new Feed("in", KEYS, Kind.REF, 20));
        add("to-table", digits, PLAIN,
            c -> c.emit(c.stream("in").toTable()));
        add("table-filter", digits, cases("min", "2", "5", "8"),
            c -> c.emit(c.table("in").filter((k, v) -> digit(v) >= c.num("min"))));
        add("table-mapvalues", digits, cases("times", "0", "2", "11"),
            c -> c.emit(c.table("in").mapValues(v -> "" + digit(v) * c.num("times"))));
        add("table-group-count", refs, PLAIN,
            c -> c.emit(c.table("in").groupBy((k, v) -> KeyValue.pair(ref(v), v)).count()));
        add("table-group-sum", refs, PLAIN,
            c -> c.emit(sum(c.table("in").groupBy((k, v) -> KeyValue.pair(ref(v), v)))));
        add("suppress-time-limit", digits, cases("limit", "0", "2", "5", "10"),
            c -> c.emit(c.table("in").suppress(
                Suppressed.untilTimeLimit(c.millis("limit"), Suppressed.BufferConfig.unbounded()))));
    }

    static void windows() {
        windowed("tumbling", cases("size grace", "5 0", "4 2", "3 5"),
            (c, in, when) -> fold(in.windowedBy(
                TimeWindows.ofSizeAndGrace(c.millis("size"), c.millis("grace"))).emitStrategy(when)));
        windowed("hopping", cases("size advance grace", "4 2 0", "5 3 2", "6 2 3"),
            (c, in, when) -> fold(in.windowedBy(
                TimeWindows.ofSizeAndGrace(c.millis("size"), c.millis("grace")).advanceBy(c.millis("advance")))
                .emitStrategy(when)));
        windowed("sliding", cases("size grace", "4 2", "3 0", "2 5"),
            (c, in, when) -> fold(in.windowedBy(
                SlidingWindows.ofTimeDifferenceAndGrace(c.millis("size"), c.millis("grace"))).emitStrategy(when)));
        windowed("session", cases("gap grace", "3 0", "2 2", "3 5"),
            (c, in, when) -> in.windowedBy(SessionWindows.ofInactivityGapAndGrace(c.millis("gap"), c.millis("grace")))
                .emitStrategy(when)
                .aggregate(() -> "", (k, v, acc) -> sorted(acc, v), (k, a, b) -> sorted(a, b), sessionStore(c)));
    }

    static void windowed(String kind, List<Map<String, Integer>> cases, Windowing windowing) {
        var feeds = List.of(new Feed("in", KEYS, Kind.LETTER, 4));
        add(kind + "-updates", feeds, cases,
            c -> c.emit(windowing.apply(c, c.stream("in").groupByKey(), EmitStrategy.onWindowUpdate())));
        add(kind + "-final", feeds, cases,
            c -> c.emit(windowing.apply(c, c.stream("in").groupByKey(), EmitStrategy.onWindowClose())));
        add(kind + "-suppressed", feeds, cases,
            c -> c.emit(windowing.apply(c, c.stream("in").groupByKey(), EmitStrategy.onWindowUpdate())
                .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))));
    }

    static void joins() {
        var events = new Feed("left", KEYS, Kind.LETTER, 5);
        var rows = new Feed("right", KEYS, Kind.DIGIT, 25);
        var targets = new Feed("right", REFS, Kind.DIGIT, 25);

        var streams = List.of(events, new Feed("right", KEYS, Kind.LETTER, 5));
        var spans = cases("before after grace", "3 3 0", "1 4 2", "5 0 0", "2 2 6");
        add("stream-stream-inner", streams, spans,
            c -> c.emit(c.stream("left").join(c.stream("right"), JOIN, c.span())));
        add("stream-stream-left", streams, spans,
            c -> c.emit(c.stream("left").leftJoin(c.stream("right"), JOIN, c.span())));
        add("stream-stream-outer", streams, spans,
            c -> c.emit(c.stream("left").outerJoin(c.stream("right"), JOIN, c.span())));

        add("stream-table-inner", List.of(events, rows), PLAIN,
            c -> c.emit(c.stream("left").join(c.table("right"), JOIN)));
        add("stream-table-left", List.of(events, rows), PLAIN,
            c -> c.emit(c.stream("left").leftJoin(c.table("right"), JOIN)));

        var histories = cases("history grace", "4 0", "6 3", "100 5");
        add("stream-versioned-inner", List.of(events, rows), histories,
            c -> c.emit(c.stream("left").join(c.versioned("right"), JOIN, c.delayed())));
        // No null keys: Kafka Streams throws when one has to wait out the grace.
        add("stream-versioned-left", List.of(new Feed("left", KEYS, Kind.LETTER, 5, 0), rows), histories,
            c -> c.emit(c.stream("left").leftJoin(c.versioned("right"), JOIN, c.delayed())));

        var lookups = List.of(new Feed("left", KEYS, Kind.REF, 5), targets);
        add("stream-global-inner", lookups, PLAIN,
            c -> c.emit(c.stream("left").join(c.global("right"), (k, v) -> ref(v), JOIN)));
        add("stream-global-left", lookups, PLAIN,
            c -> c.emit(c.stream("left").leftJoin(c.global("right"), (k, v) -> ref(v), JOIN)));

        var tables = List.of(new Feed("left", KEYS, Kind.DIGIT, 25), rows);
        add("table-table-inner", tables, PLAIN, c -> c.emit(c.table("left").join(c.table("right"), JOIN)));
        add("table-table-left", tables, PLAIN, c -> c.emit(c.table("left").leftJoin(c.table("right"), JOIN)));
        add("table-table-outer", tables, PLAIN, c -> c.emit(c.table("left").outerJoin(c.table("right"), JOIN)));

        var foreign = List.of(new Feed("left", KEYS, Kind.REF, 20), targets);
        add("foreign-key-inner", foreign, PLAIN, c -> c.emit(c.table("left").join(c.table("right"), REF, JOIN)));
        add("foreign-key-left", foreign, PLAIN, c -> c.emit(c.table("left").leftJoin(c.table("right"), REF, JOIN)));
    }

    static void jobs() {
        add("parent-child", List.of(new Feed("children", KEYS, Kind.REF, 20), new Feed("parents", REFS, Kind.DIGIT, 15)),
            PLAIN, c -> {
                KTable<String, String> lists = c.table("children")
                    .groupBy((k, v) -> KeyValue.pair(ref(v), k + digit(v)))
                    .aggregate(() -> "",
                        (k, child, list) -> edit(list, set -> set.add(child)),
                        (k, child, list) -> edit(list, set -> set.remove(child)));
                c.emit(c.table("parents").leftJoin(lists, JOIN));
            });
        add("join-regroup-sum", List.of(new Feed("left", KEYS, Kind.DIGIT, 15), new Feed("right", KEYS, Kind.DIGIT, 15)),
            PLAIN, c -> c.emit(regroup(c.table("left").join(c.table("right"), JOIN))));
        add("foreign-key-regroup-sum", List.of(new Feed("left", KEYS, Kind.REF, 15), new Feed("right", REFS, Kind.DIGIT, 15)),
            PLAIN, c -> c.emit(regroup(c.table("left").join(c.table("right"), REF, JOIN))));
    }

    // The functions that topologies are made of.

    static final ValueJoiner<String, String, String> JOIN = (left, right) -> left + "+" + right;
    static final Function<String, String> REF = Record::ref;

    static int digit(String v) {
        return v == null ? 0 : v.charAt(v.length() - 1) - '0';
    }

    static String ref(String v) {
        return v == null || v.startsWith("_") ? null : v.substring(0, 1);
    }

    static String plus(String total, int n) {
        return "" + (Integer.parseInt(total) + n);
    }

    static String sorted(String acc, String v) {
        char[] chars = (acc + (v == null ? "_" : v)).toCharArray();
        Arrays.sort(chars);
        return new String(chars);
    }

    static String edit(String list, Consumer<Set<String>> change) {
        var set = Arrays.stream(list.split(",")).filter(s -> !s.isEmpty()).collect(Collectors.toCollection(TreeSet::new));
        change.accept(set);
        return String.join(",", set);
    }

    static KTable<String, String> sum(KGroupedTable<String, String> groups) {
        return groups.aggregate(() -> "0", (k, v, acc) -> plus(acc, digit(v)), (k, v, acc) -> plus(acc, -digit(v)));
    }

    static KTable<String, String> regroup(KTable<String, String> joined) {
        return sum(joined.groupBy((k, v) -> KeyValue.pair("G" + digit(v) % 3, v.substring(0, v.indexOf('+')))));
    }

    static KTable<Windowed<String>, String> fold(TimeWindowedKStream<String, String> windows) {
        // With the default retention a window can expire before it is emitted.
        return windows.aggregate(() -> "", (k, v, acc) -> sorted(acc, v), retained(Duration.ofDays(1)));
    }

    // This retention hides a session from merges exactly when it closes. The
    // in-memory store would also drop it before it is emitted; RocksDB does not.
    static Materialized<String, String, SessionStore<Bytes, byte[]>> sessionStore(Case c) {
        Materialized<String, String, SessionStore<Bytes, byte[]>> store = retained(ofMillis(c.num("gap") + c.num("grace") + 1));
        return store.withStoreType(BuiltInDslStoreSuppliers.ROCKS_DB);
    }

    static <S extends StateStore> Materialized<String, String, S> retained(Duration retention) {
        return Materialized.<String, String, S>with(Serdes.String(), Serdes.String()).withRetention(retention);
    }

    static class Ticker implements Processor<String, String, String, String> {
        final Duration interval;
        String seen = "";

        Ticker(Duration interval) {
            this.interval = interval;
        }

        @Override
        public void init(ProcessorContext<String, String> context) {
            context.schedule(interval, PunctuationType.STREAM_TIME, now -> {
                context.forward(new org.apache.kafka.streams.processor.api.Record<>("tick", seen, now));
                seen = "";
            });
        }

        @Override
        public void process(org.apache.kafka.streams.processor.api.Record<String, String> record) {
            seen += record.value() == null ? "_" : record.value();
        }
    }

    // Input.

    static final String KEYS = "ABCD", REFS = "PQR";

    enum Kind { LETTER, DIGIT, REF }

    record Feed(String topic, String keys, Kind kind, int nullValuePercent, int nullKeyPercent) {
        Feed(String topic, String keys, Kind kind, int nullValuePercent) {
            this(topic, keys, kind, nullValuePercent, 5);
        }
    }

    record In(String topic, String key, String value, long ts) {}

    // Windows are a few milliseconds long, so whole milliseconds fall on each
    // boundary, and on either side of it, all the time.
    static final int[] ADVANCE = {0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 7};
    static final int[] LAG = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 2, 2, 3, 4, 5, 6, 7, 9};

    static List<In> input(List<Feed> feeds, Random random, long clock) {
        var records = new ArrayList<In>();
        for (int i = 0, n = 48 + random.nextInt(5); i < n; i++) {
            var feed = feeds.get(random.nextInt(feeds.size()));
            // Skewed, so that one key is dense in time and another sparse.
            int size = feed.keys.length();
            int at = random.nextInt(4) == 0 ? 0 : random.nextInt(size);
            String key = random.nextInt(100) < feed.nullKeyPercent ? null : "" + feed.keys.charAt(at);
            String value = random.nextInt(100) < feed.nullValuePercent ? null : switch (feed.kind) {
                case LETTER -> "" + (char) ('a' + i % 26);
                case DIGIT -> "" + (1 + random.nextInt(9));
                case REF -> "" + "PPPQQRR_".charAt(random.nextInt(8)) + (1 + random.nextInt(9));
            };
            records.add(new In(feed.topic, key, value, Math.max(0, clock - LAG[random.nextInt(LAG.length)])));
            clock += ADVANCE[random.nextInt(ADVANCE.length)];
        }
        return records;
    }

    // Running a case.

    record Entry(String name, List<Feed> feeds, List<Map<String, Integer>> cases, Consumer<Case> build) {}

    interface Windowing {
        KTable<Windowed<String>, String> apply(Case c, KGroupedStream<String, String> in, EmitStrategy when);
    }

    static final List<Entry> CATALOGUE = new ArrayList<>();
    static final List<Map<String, Integer>> PLAIN = List.of(Map.of(), Map.of(), Map.of());

    static void add(String name, List<Feed> feeds, List<Map<String, Integer>> cases, Consumer<Case> build) {
        CATALOGUE.add(new Entry(name, feeds, cases, build));
    }

    // cases("size grace", "5 0", "4 2") is [{size: 5, grace: 0}, {size: 4, grace: 2}].
    static List<Map<String, Integer>> cases(String header, String... rows) {
        var names = header.split(" ");
        var cases = new ArrayList<Map<String, Integer>>();
        for (var row : rows) {
            var params = new LinkedHashMap<String, Integer>();
            for (var cell : row.split(" ")) params.put(names[params.size()], Integer.valueOf(cell));
            cases.add(params);
        }
        return cases;
    }

    record Case(StreamsBuilder builder, Map<String, Integer> params, List<Object> out) {
        int num(String name) { return params.get(name); }
        Duration millis(String name) { return ofMillis(num(name)); }
        KStream<String, String> stream(String topic) { return builder.stream(topic); }
        KTable<String, String> table(String topic) { return builder.table(topic); }
        GlobalKTable<String, String> global(String topic) { return builder.globalTable(topic); }

        // A versioned store has no in-memory form.
        KTable<String, String> versioned(String topic) {
            return builder.table(topic, Materialized.as(Stores.persistentVersionedKeyValueStore("versions", millis("history"))));
        }

        Joined<String, String, String> delayed() {
            return Joined.with(Serdes.String(), Serdes.String(), Serdes.String(), "delayed", millis("grace"));
        }

        JoinWindows span() {
            return JoinWindows.ofTimeDifferenceAndGrace(millis("before"), millis("grace")).after(millis("after"));
        }

        void emit(KTable<?, ?> table) { emit(table.toStream()); }
        void emit(KStream<?, ?> stream) { emit(stream, null); }

        <K, V> void emit(KStream<K, V> stream, String topic) {
            stream.process(() -> r -> {
                var o = topic == null ? object() : object("topic", topic);
                o.putAll(object("key", r.key(), "value", Objects.toString(r.value(), null), "ts", r.timestamp()));
                if (r.key() instanceof Windowed<?> w) {
                    o.putAll(object("key", w.key(), "start", w.window().start(), "end", w.window().end()));
                }
                out.add(o);
            });
        }
    }

    static List<Object> run(Entry t, Map<String, Integer> params, List<In> input) throws IOException {
        var state = Files.createTempDirectory("oracle");
        var config = new Properties();
        config.put(StreamsConfig.APPLICATION_ID_CONFIG, "oracle");
        config.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, "unused:0"); // required, never dialled
        config.put(StreamsConfig.STATE_DIR_CONFIG, state.toString());
        config.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        config.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        config.put(StreamsConfig.DSL_STORE_SUPPLIERS_CLASS_CONFIG, BuiltInDslStoreSuppliers.InMemoryDslStoreSuppliers.class);
        config.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 0L);
        config.put(InternalConfig.EMIT_INTERVAL_MS_KSTREAMS_OUTER_JOIN_SPURIOUS_RESULTS_FIX, 0L);
        config.put(InternalConfig.EMIT_INTERVAL_MS_KSTREAMS_WINDOWED_AGGREGATION, 0L);

        var c = new Case(new StreamsBuilder(new TopologyConfig(new StreamsConfig(config))), params, new ArrayList<>());
        t.build.accept(c);
        var steps = new ArrayList<Object>();
        try (var driver = new TopologyTestDriver(c.builder.build(), config, Instant.EPOCH)) {
            for (var in : input) {
                driver.createInputTopic(in.topic, new StringSerializer(), new StringSerializer())
                    .pipeInput(in.key, in.value, in.ts);
                steps.add(object("in", in, "out", List.copyOf(c.out)));
                c.out.clear();
            }
        }
        try (var files = Files.walk(state)) {
            files.sorted(Comparator.reverseOrder()).forEach(path -> path.toFile().delete());
        }
        return steps;
    }

    static Map<String, Object> object(Object... pairs) {
        var o = new LinkedHashMap<String, Object>();
        for (int i = 0; i < pairs.length; i += 2) o.put((String) pairs[i], pairs[i + 1]);
        return o;
    }
}
