//! Columns and their types.

use std::collections::BTreeSet;

/// How deep arrays and structs may nest. It is BigQuery's limit, and holds on every sink.
pub const MAX_NESTING: usize = 15;

/// A column's type. The names are BigQuery's, and mean the same on every sink.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnType {
    /// Unicode text.
    String,
    /// A signed 64-bit integer.
    Int64,
    /// A double-precision float.
    Float64,
    /// An exact decimal of 38 digits, 9 of them after the point.
    Numeric,
    /// An exact decimal of other measures, which users write as `numeric(P,S)`. Make one with
    /// [`decimal`](Self::decimal).
    Decimal {
        /// How many digits it has, at most 38.
        precision: u8,
        /// How many of them follow the point.
        scale: u8,
    },
    /// True or false.
    Bool,
    /// A calendar day in the years 1 to 9999.
    Date,
    /// A time of day, to the microsecond.
    Time,
    /// A date and time with no zone.
    Datetime,
    /// An instant, to the microsecond.
    Timestamp,
    /// Raw bytes.
    Bytes,
    /// Any JSON document.
    Json,
    /// A list of values of one type, which is not itself an array.
    Array(Box<ColumnType>),
    /// Named fields.
    Struct(Vec<Column>),
}

impl ColumnType {
    /// Whether every sink can compare and sort values of this type.
    pub fn is_comparable(&self) -> bool {
        !matches!(self, Self::Json | Self::Array(_) | Self::Struct(_))
    }
}

/// A named, typed column. Every column may hold NULL unless a [`Bound`] says otherwise.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Column {
    /// The name, as the table spells it.
    pub name: String,
    /// The type.
    pub ty: ColumnType,
    /// The engine's type, where it is not the one that the sink would choose for `ty`.
    pub native: Option<Native>,
}

impl Column {
    /// A column of the sink's usual type for `ty`.
    pub fn new(name: impl Into<String>, ty: ColumnType) -> Self {
        Self { name: name.into(), ty, native: None }
    }

    /// Marks the column as having the engine's type `name`, which holds only values within `bounds`.
    #[must_use]
    pub fn with_native(mut self, name: impl Into<String>, bounds: Vec<Bound>) -> Self {
        self.native = Some(Native { name: name.into(), bounds });
        self
    }

    /// The same type under another name.
    #[must_use]
    pub fn renamed(&self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self.clone() }
    }
}

/// The engine's own type of a column in an adopted table, such as `varchar(20)`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Native {
    /// The type as the engine's SQL spells it.
    pub name: String,
    /// What the engine would otherwise round, cut or reject.
    pub bounds: Vec<Bound>,
}

/// A limit of an engine's type that is narrower than its [`ColumnType`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bound {
    /// The least and the greatest integer.
    Integer(i64, i64),
    /// A decimal's precision and scale.
    Decimal(u32, u32),
    /// The most significant digits of a decimal that is not a 64-bit integer.
    Digits(u32),
    /// A single-precision float.
    Float32,
    /// The most characters of a text, or bytes of a byte string.
    Length(usize),
    /// The most digits in the fraction of a second.
    SecondDigits(u32),
    /// Text that is a UUID.
    Uuid,
    /// Text in a column that turns what looks like a number into one, which only a plain integer survives.
    NoNumberLikeText,
}

/// Whether two names mean one column: letter case and surrounding spaces do not count.
pub fn same_name(a: &str, b: &str) -> bool {
    // A wide table compares millions of pairs, most of which end differently.
    if let ([.., a @ b'!'..=b'~'], [.., b @ b'!'..=b'~']) = (a.as_bytes(), b.as_bytes())
        && !a.eq_ignore_ascii_case(b)
    {
        return false;
    }
    let (a, b) = (a.trim(), b.trim());
    if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { fold_name(a) == fold_name(b) }
}

/// The form of a name under which [`same_name`] is plain equality.
pub fn fold_name(name: &str) -> String {
    name.trim().to_lowercase()
}

/// The first of `names` that is the [same](same_name) as one before it.
pub(crate) fn repeated_name<'a>(mut names: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = BTreeSet::new();
    names.find(|name| !seen.insert(fold_name(name)))
}

pub(crate) fn find_column<'a>(columns: &'a [Column], name: &str) -> Option<&'a Column> {
    columns.iter().find(|column| same_name(&column.name, name))
}
