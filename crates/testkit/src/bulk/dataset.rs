//! The tables that the bulk tests carry: one of every type, and one of many columns.
//!
//! A cell depends on its row and its column, so a value that ends up in the wrong place is noticed.

use mergeline_core::{
    Error, Result,
    data::{Column, ColumnType, Value},
    sink::ValueCheck,
};

/// The columns of every dataset: the key, the version, the partition column and the delete column.
pub(super) const FIXED_COLUMNS: [(&str, ColumnType); 4] = [
    ("id", ColumnType::Int64),
    ("ver", ColumnType::Int64),
    ("day", ColumnType::Date),
    ("gone", ColumnType::Bool),
];

/// A column's name, its type and its values as JSON, in which `#` stands for a number that differs by row.
type Samples = (&'static str, &'static str, &'static [&'static str]);

#[rustfmt::skip]
const EVERY_TYPE: [Samples; 21] = [
    ("words", "string", &[r##""row #""##, r#""""#, r#"" it's \"a\" \\ ? $1 %s\n\t""#, r##""茶🍵#""##, r#""007""#, r#""NULL""#, r#""a\u0000b""#]),
    ("whole", "int64", &["#", "-#", "0", "9223372036854775807", "-9223372036854775808", "9007199254740993"]),
    ("ratio", "float64", &["#.1", "0.30000000000000004", "1.7976931348623157e308", "5e-324", "-2.5e-300", r#""NaN""#, r#""-Infinity""#]),
    ("amount", "numeric", &["#.25", "#", "99999999999999999999999999999.999999999", "-0.000000001", "-#123456789012.123456789"]),
    ("flag", "bool", &["true", "false"]),
    ("born", "date", &[r#""0001-01-01""#, r#""9999-12-31""#, r#""1969-12-31""#, r#""2024-02-29""#, r#""1582-10-10""#]),
    ("opens", "time", &[r#""00:00:00""#, r#""23:59:59.999999""#, r##""09:05:30.#""##]),
    ("wall", "datetime", &[r#""0001-01-01T00:00:00""#, r#""9999-12-31T23:59:59.999999""#, r##""2025-03-09T02:30:00.#""##]),
    ("instant", "timestamp", &[r#""0001-01-01T00:00:00Z""#, r#""9999-12-31T23:59:59.999999Z""#, r##""1969-12-31T23:59:59.#Z""##]),
    ("raw", "bytes", &[r#""""#, r#""AP8=""#, r#""J1wiAAo=""#, r#""MTIz""#]),
    ("doc", "json", &[r#"{"n":#,"a":[1.5,null,{"b":"it's \"茶\""}]}"#, "[#]", "{}", "[]", "#", r##""text #""##, "true", "[9223372036854775807]"]),
    ("tags", "array<string>", &[r##"["t#","","NULL"]"##, r#"["a,b","{\"}\\"," "]"#, "[]", r##"["t#",null]"##]),
    ("counts", "array<int64>", &["[#,1,#]", "[9223372036854775807,-9223372036854775808]", "[]", "[null,#]"]),
    ("ratios", "array<float64>", &["[#.5,0.1]", r#"[1.7976931348623157e308,5e-324,"NaN","Infinity"]"#, "[null]"]),
    ("amounts", "array<numeric>", &["[#.5]", "[-99999999999999999999999999999.999999999,0.000000001]", "[1,null]"]),
    ("instants", "array<timestamp>", &[r##"["2025-03-01T09:00:00.#Z"]"##, r#"["0001-01-01T00:00:00Z","9999-12-31T23:59:59.999999Z"]"#, "[null]"]),
    ("blobs", "array<bytes>", &[r#"["AP8=",""]"#, r#"["MTIz"]"#, r#"[null,"AA=="]"#]),
    ("docs", "array<json>", &[r#"[{"n":#},[1],"a"]"#, "[#]", "[]", "[{},null]"]),
    ("scalars", "struct<s string, i int64, f float64, n numeric, b bool, d date, t time, w datetime, z timestamp, y bytes>", &[
        r##"{"s":"s#","i":#,"b":false}"##,
        r#"{"s":"","i":-9223372036854775808,"f":"NaN","n":99999999999999999999999999999.999999999,"b":true,"d":"0001-01-01","t":"23:59:59.999999","w":"9999-12-31T23:59:59.999999","z":"0001-01-01T00:00:00Z","y":"AP8="}"#,
        r#"{"f":#.1,"n":#.5}"#,
        "{}",
    ]),
    ("nested", "struct<inner_part struct<n int64, tags array<string>>, doc json>", &[
        r#"{"inner_part":{"n":#,"tags":["a","b"]},"doc":{"n":[#,null]}}"#,
        r#"{"inner_part":{"tags":[]}}"#,
        r#"{"inner_part":{"n":#}}"#,
        r#"{"doc":[#]}"#,
    ]),
    ("lines", "array<struct<sku string, price numeric, sizes array<int64>, note json>>", &[
        r##"[{"sku":"a#","price":#.5,"sizes":[1,#],"note":{"n":#}},{"sku":"b"}]"##,
        "[{}]",
        "[]",
        r#"[null,{"sizes":[null]}]"#,
    ]),
];

/// Most columns of the wide table hold short text, since PostgreSQL must fit a row in 8 KB. These are
/// strewn among them.
const NARROW_TYPES: [Samples; 5] = [
    ("whole", "int64", &["#", "-#"]),
    ("flag", "bool", &["true", "false"]),
    ("amount", "numeric", &["#.25"]),
    ("born", "date", &[r#""2024-02-29""#, r#""1969-12-31""#]),
    ("doc", "json", &["[#]"]),
];

pub(crate) struct Dataset {
    pub(super) name: String,
    /// How many keys the first batch has.
    pub(super) keys: u32,
    /// The columns after the fixed ones.
    pub(super) columns: Vec<Column>,
    /// For each of `columns`, its values as JSON.
    samples: Vec<Vec<String>>,
    /// Whether the sink tells a NULL array from an empty one.
    pub(super) has_null_arrays: bool,
}

impl Dataset {
    /// Every type, with those of its samples that the sink can hold.
    pub(crate) fn of_every_type(keys: u32, check: ValueCheck, has_null_arrays: bool) -> Result<Self> {
        let (mut columns, mut samples) = (Vec::new(), Vec::new());
        for (name, ty, all) in EVERY_TYPE {
            let (column, mut held) = (column(name, ty)?, Vec::new());
            for &sample in all {
                let value = parse(&sample.replace('#', "1"), &column.ty)?;
                // Whether such an array keeps the old value in a partial update would depend on the source.
                let is_like_null = !has_null_arrays && value == Value::Array(Vec::new());
                if !is_like_null && check(&column, false, &column.ty.array(&[&value])).is_empty() {
                    held.push(sample.to_owned());
                }
            }
            columns.push(column);
            samples.push(held);
        }
        Ok(Self { name: "every type".into(), keys, columns, samples, has_null_arrays })
    }

    /// A few rows of `width` columns, the fixed ones included.
    pub(crate) fn of_width(width: usize) -> Result<Self> {
        let (mut columns, mut samples) = (Vec::new(), Vec::new());
        for at in 0..width.saturating_sub(FIXED_COLUMNS.len()) {
            if at % 50 == 49 {
                let (name, ty, values) = NARROW_TYPES[at / 50 % NARROW_TYPES.len()];
                columns.push(column(&format!("{name}{at}"), ty)?);
                samples.push(values.iter().map(|value| value.to_string()).collect());
            } else {
                columns.push(Column::new(format!("c{at}"), ColumnType::String));
                samples.push((0..3).map(|shift| format!("\"{:x}\"", (at + 85 * shift) % 256)).collect());
            }
        }
        Ok(Self { name: format!("{width} columns"), keys: 10, columns, samples, has_null_arrays: true })
    }

    /// The cells of one version of a key, as JSON. About a quarter are NULL, in the keys that are full.
    /// Those are the first ones and some of the rest. Others are mostly NULL, which keeps a large batch quick.
    pub(super) fn cells(&self, key: u32, version: u8) -> Vec<Option<String>> {
        let number = u64::from(key) % 99_999 * 10 + u64::from(version) + 10;
        let (mut rng, digits) = (fastrand::Rng::with_seed(number), number.to_string());
        let is_full = key < 200 || key.is_multiple_of(31);
        (self.samples.iter())
            .map(|samples| {
                let is_null = if is_full { rng.u8(..4) == 0 } else { rng.u8(..50) > 0 };
                rng.choice(samples).filter(|_| !is_null).map(|sample| sample.replace('#', &digits))
            })
            .collect()
    }
}

fn column(name: &str, ty: &str) -> Result<Column> {
    Ok(Column::new(name, ty.parse().map_err(Error::fatal)?))
}

pub(super) fn parse(json: &str, ty: &ColumnType) -> Result<Value> {
    Value::from_json(json, ty, Default::default()).ok_or_else(|| Error::fatal(format!("{json} is no {ty}")))
}
