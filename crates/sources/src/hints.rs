//! What would mend a value that does not fit its column.
//!
//! A hint names an option only where the option applies to the value, and gives an example only if the
//! value was tried with it and fits.

use std::sync::LazyLock;

use mergeline_core::data::{ColumnType, Value};

use crate::notation::{DateFormat, Notation, NullWords, parse_day};

/// What kind of text a value is read from, which decides the options that apply to it.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    /// A field of a CSV file, in which these words mean NULL. Every option applies.
    CsvField(&'a NullWords),
    /// A JSON value or a Parquet string, to which `date_format` applies.
    Text,
    /// A Parquet value of some other type.
    Typed,
}

/// The circumstances in which a column's values are read.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) notation: &'a Notation,
    pub(crate) origin: Origin<'a>,
    /// Whether the table has the column already, so that no declaration changes its type.
    pub(crate) is_stored: bool,
    /// Whether a NULL in it makes a bad row too.
    pub(crate) is_required: bool,
    /// Whether it is the partition column, which needs dates even as text.
    pub(crate) is_partition: bool,
}

/// The usual ways to write a date, each with the usual ways to add a time that is not ISO.
static DATE_FORMATS: LazyLock<Vec<(String, DateFormat)>> = LazyLock::new(|| {
    let numeric = ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"];
    let numeric = ["/", "-", "."].into_iter().flat_map(|mark| numeric.map(|date| date.replace('/', mark)));
    let others = ["%d %B %Y", "%B %d, %Y", "%B %d %Y", "%d-%b-%Y", "%d-%b-%y", "%Y%m%d", "%Y年%m月%d日"];
    let dates: Vec<String> = numeric.chain(others.map(String::from)).collect();
    let patterns = ["", " %I:%M %p", " %I:%M:%S %p"]
        .into_iter()
        .flat_map(|time| dates.iter().map(move |date| format!("{date}{time}")));
    patterns.filter_map(|pattern| DateFormat::new(&pattern).map(|format| (pattern, format))).collect()
});

impl Context<'_> {
    /// For a `word` such as `NA`.
    pub(crate) fn for_null_word(&self, word: &str) -> String {
        match self.origin {
            _ if self.is_required => {
                "give the row a value here, since the column takes no NULL either".to_owned()
            }
            // The option replaces its default, so the hint has the whole list.
            Origin::CsvField(words) => {
                let list: serde_json::Value = words.iter().chain([word]).collect();
                format!("if it means NULL, set `source.null_if: {list}`")
            }
            Origin::Text | Origin::Typed => "if it means NULL, write it as a null and not as text".to_owned(),
        }
    }

    /// For a `number` such as `12,50` or `1,234.50`.
    pub(crate) fn for_local_number(&self, number: &str, ty: &ColumnType) -> String {
        let is_csv = matches!(self.origin, Origin::CsvField(_));
        let has_comma = self.notation.decimal_comma;
        let (point, other) = if has_comma { (',', '.') } else { ('.', ',') };
        let fits_with_other = !number.contains(point) && self.fits(&number.replace(other, "."), ty);
        let plain = if *ty == ColumnType::Int64 { "1234".to_owned() } else { format!("1234{point}5") };
        self.or_declare_text(if is_csv && fits_with_other {
            format!(
                "if its `{other}` comes before the decimals, set `source.decimal_separator: \"{other}\"`; \
                 thousands separators are not read"
            )
        } else {
            format!("write it like {plain}, with no thousands separator")
        })
    }

    /// For a `date` that is not ISO 8601, where no `date_format` is set.
    pub(crate) fn for_date(&self, date: &str, ty: &ColumnType) -> String {
        let iso = if *ty == ColumnType::Date { "2025-03-01" } else { "2025-03-01 09:05:00" };
        if matches!(self.origin, Origin::Typed) {
            return format!("write it as a {ty}, or as text like {iso}");
        }
        let scratch = &mut String::new();
        let fitting = (DATE_FORMATS.iter())
            .filter(|(_, format)| format.rewrite(date, scratch).is_some() && self.fits(scratch, ty));
        let patterns: Vec<String> = fitting.take(2).map(|(pattern, _)| format!("{pattern:?}")).collect();
        self.or_declare_text(if patterns.is_empty() {
            format!("write it like {iso} or, if it is a whole {ty}, give its pattern as `source.date_format`")
        } else {
            format!("say how it is written with `source.date_format`, such as {}", patterns.join(" or "))
        })
    }

    /// For an object with a field that the column's struct lacks.
    pub(crate) fn for_unknown_field(&self) -> &'static str {
        if self.is_stored {
            "the table's struct gains no fields: leave the field out, or set `on_bad_row: quarantine`"
        } else {
            "a column whose fields vary should be declared as `json` under `target.columns`"
        }
    }

    fn or_declare_text(&self, hint: String) -> String {
        if self.is_stored || self.is_partition {
            return hint;
        }
        hint + "; if the column is text, declare it as `string` under `target.columns`"
    }

    fn fits(&self, text: &str, ty: &ColumnType) -> bool {
        match ty {
            ColumnType::Date => parse_day(text).is_some(),
            _ => Value::parse_in(text, ty, self.notation.zone).is_some(),
        }
    }
}
