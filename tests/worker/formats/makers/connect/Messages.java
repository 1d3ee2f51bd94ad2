import java.math.BigDecimal;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.data.Date;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Timestamp;
import org.apache.kafka.connect.json.JsonConverter;

/** Prints a case's name, key and value on each line, between tabs, as Kafka Connect's JsonConverter writes them. */
public class Messages {
    static final java.util.Date TEN = new java.util.Date(1772359200123L);

    public static void main(String[] arguments) {
        Schema row = SchemaBuilder.struct().name("pumps")
            .field("id", Schema.INT32_SCHEMA)
            .field("at", Timestamp.SCHEMA)
            .field("day", Date.SCHEMA)
            .field("price", Decimal.schema(3))
            .field("temp", Schema.FLOAT32_SCHEMA)
            .field("rpm", Schema.INT64_SCHEMA)
            .field("on", Schema.BOOLEAN_SCHEMA)
            .field("flow", Decimal.builder(1).optional().build())
            .field("ratio", Schema.FLOAT64_SCHEMA)
            .field("note", Schema.STRING_SCHEMA)
            .field("blob", Schema.BYTES_SCHEMA).build();
        Struct values = new Struct(row).put("id", 7).put("at", TEN).put("day", new java.util.Date(1772323200000L))
            .put("price", new BigDecimal("-1234.567")).put("temp", 21.5f).put("rpm", 900L).put("on", true)
            .put("ratio", Double.NaN).put("note", "ok").put("blob", "1234".getBytes());
        print("row", Map.of(), null, null, row, values);
        print("numeric", Map.of("decimal.format", "NUMERIC"), null, null, row, values);
        print("schemaless", Map.of("schemas.enable", "false", "decimal.format", "NUMERIC"), null, null, row, values);

        Schema point = SchemaBuilder.struct().field("time", Timestamp.SCHEMA)
            .field("values", SchemaBuilder.map(Schema.STRING_SCHEMA, Decimal.schema(2)).build()).build();
        // So early that its size would pass for seconds.
        Struct early = new Struct(point).put("time", new java.util.Date(86400000L))
            .put("values", Map.of("level", new BigDecimal("0.25")));
        Struct late = new Struct(point).put("time", TEN).put("values", Map.of("level", new BigDecimal("128.00")));
        Schema id = SchemaBuilder.struct().field("id", Schema.INT64_SCHEMA).build();
        print("array", Map.of(), Schema.STRING_SCHEMA, "tank", SchemaBuilder.array(point).build(), List.of(early, late));
        print("keyed", Map.of(), id, new Struct(id).put("id", 12L), point, late);
        print("bare", Map.of(), Schema.STRING_SCHEMA, "tank", Schema.FLOAT64_SCHEMA, 41.2);
    }

    static void print(String name, Map<String, String> settings, Schema keys, Object key, Schema schema, Object value) {
        JsonConverter converter = new JsonConverter();
        converter.configure(settings, false);
        String keyText = key == null ? "" : new String(converter.fromConnectData("readings", keys, key));
        System.out.println(name + "\t" + keyText + "\t" + new String(converter.fromConnectData("readings", schema, value)));
    }
}
