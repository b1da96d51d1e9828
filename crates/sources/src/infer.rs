//! Type inference: the narrowest scalar type that holds every value of a column, with every digit.

use mergeline_core::data::{ColumnType, text};

use crate::{
    doubts::Oddities,
    notation::{Notation, is_local_number, is_year_last_date},
};

/// A set of [`CANDIDATES`]. Text holds anything, so it is no candidate.
pub(crate) type Types = u8;

pub(crate) const TEXT: Types = 0;
pub(crate) const BOOL: Types = 1;
pub(crate) const DATE: Types = 1 << 1;
pub(crate) const INT: Types = 1 << 2;
pub(crate) const NUMERIC: Types = 1 << 3;
pub(crate) const FLOAT: Types = 1 << 4;
pub(crate) const TIME: Types = 1 << 5;
pub(crate) const TIMESTAMP: Types = 1 << 6;
pub(crate) const BYTES: Types = 1 << 7;

/// One for each bit of [`Types`], the most preferred first.
const CANDIDATES: [ColumnType; 8] = [
    ColumnType::Bool,
    ColumnType::Date,
    ColumnType::Int64,
    ColumnType::Numeric,
    ColumnType::Float64,
    ColumnType::Time,
    ColumnType::Timestamp,
    ColumnType::Bytes,
];

/// The most preferred of `types`.
pub(crate) fn best(types: Types) -> Option<ColumnType> {
    CANDIDATES.get(types.trailing_zeros() as usize).cloned()
}

/// What the values seen so far allow.
#[derive(Debug, Clone, Default)]
pub(crate) struct Guess {
    /// The types that hold every value but those that forced text.
    types: Option<Types>,
    is_text: bool,
    /// How many more of the values are plainly text than have a type.
    text_majority: i64,
    /// The most digits that a schema allows a decimal before its point, and after it.
    digits: (u32, u32),
    pub(crate) oddities: Oddities,
}

impl Guess {
    /// The guess from one value that `types` hold.
    pub(crate) fn of(types: Types) -> Self {
        let mut guess = Self::default();
        guess.see(types, false);
        guess
    }

    /// The guess for a schema's decimal with these measures.
    pub(crate) fn of_decimal(precision: u32, scale: u32) -> Self {
        Self { digits: (precision.saturating_sub(scale), scale), ..Self::of(NUMERIC) }
    }

    /// Takes in the value `text`, which `types` hold in that `notation`.
    #[inline]
    pub(crate) fn see_text(&mut self, text: &str, types: Types, notation: &Notation) {
        // Numbers among many an `NA` are still numbers, and deserve their warning.
        self.see(types, types == TEXT && !text::is_null_word(text));
        if types == TEXT {
            self.oddities.see_text(text, notation);
        } else if types == FLOAT {
            self.oddities.see_float(text);
        } else if types & TIMESTAMP != 0 && notation.times.format.is_some() {
            self.oddities.see_date(text, notation);
        }
    }

    #[inline]
    pub(crate) fn see(&mut self, types: Types, is_plainly_text: bool) {
        self.narrow(types);
        self.text_majority += i64::from(is_plainly_text) - i64::from(types != TEXT);
    }

    fn narrow(&mut self, types: Types) {
        match self.types.unwrap_or(Types::MAX) & types {
            TEXT => self.is_text = true,
            common => self.types = Some(common),
        }
    }

    /// Takes in the values of a later part of the batch.
    pub(crate) fn merge(&mut self, later: Self) {
        if let Some(types) = later.types {
            self.narrow(types);
        }
        self.is_text |= later.is_text;
        self.text_majority += later.text_majority;
        self.digits = (self.digits.0.max(later.digits.0), self.digits.1.max(later.digits.1));
        self.oddities.merge(later.oddities);
    }

    pub(crate) fn is_mostly_text(&self) -> bool {
        self.text_majority > 0
    }

    pub(crate) fn ty(&self) -> Option<ColumnType> {
        match self.types.and_then(best) {
            _ if self.is_text => Some(ColumnType::String),
            Some(ColumnType::Numeric) => Some(self.decimal().unwrap_or(ColumnType::Numeric)),
            ty => ty,
        }
    }

    /// The widest decimal with the schema's scale, if that is finer than `numeric`'s.
    fn decimal(&self) -> Option<ColumnType> {
        let (whole, scale) = self.digits;
        ColumnType::decimal(38, scale)
            .filter(|_| scale > text::NUMERIC_SCALE && whole.saturating_add(scale) <= 38)
    }

    pub(crate) fn before_text(&self) -> Option<ColumnType> {
        // As `order_by`, a time that is too fine must be refused, and not be compared as text.
        let fine = self
            .oddities
            .fine_time()
            .map(|cut| if text::parse_time(cut).is_some() { TIME } else { TIMESTAMP });
        fine.or(self.types).filter(|_| self.is_text).and_then(best)
    }
}

/// The types that a trimmed CSV field may have.
///
/// A date or number in a notation that was not declared counts as a date or number. Reading it then
/// fails with the option to set, where calling it text would give the table a wrong type for good.
pub(crate) fn classify(field: &str, notation: &Notation, scratch: &mut String) -> Types {
    let number = notation.numbers.plain(field, scratch).map_or(TEXT, classify_number);
    if number != TEXT && !notation.times.reads_numbers() {
        return number;
    }
    match number | classify_temporal(field, notation, scratch) {
        TEXT if field.eq_ignore_ascii_case("true") || field.eq_ignore_ascii_case("false") => BOOL,
        TEXT if is_local_number(field) && (notation.numbers.decimal_comma || field.contains(',')) => {
            NUMERIC | FLOAT
        }
        types => types,
    }
}

/// The date and time types that `field` may have.
pub(crate) fn classify_temporal(field: &str, notation: &Notation, scratch: &mut String) -> Types {
    let field = notation.times.iso(field, scratch);
    if !field.starts_with(|c: char| c.is_ascii_digit()) {
        TEXT
    } else if text::parse_moment(field).is_some() || is_year_last_date(field) {
        if field.len() <= "2025-03-01".len() { DATE | TIMESTAMP } else { TIMESTAMP }
    } else {
        text::parse_time(field).map_or(TEXT, |_| TIME)
    }
}

/// Whether `field` is a date or a time that needs no `date_format`.
pub(crate) fn is_iso_temporal(field: &str) -> bool {
    text::parse_moment(field).is_some() || text::parse_time(field).is_some()
}

/// The number types that keep all that `field` says. None keeps a plus sign or a leading zero.
pub(crate) fn classify_number(field: &str) -> Types {
    let unsigned = field.strip_prefix('-').unwrap_or(field);
    let (whole, rest) = split_digits(unsigned);
    let (fraction, exponent) = rest.strip_prefix('.').map_or(("", rest), split_digits);
    if whole.is_empty() && fraction.is_empty() {
        if matches!(unsigned, "NaN" | "nan" | "inf" | "Inf" | "Infinity") { FLOAT } else { TEXT }
    } else if whole.len() > 1 && whole.starts_with('0') {
        TEXT
    } else if rest.is_empty() {
        let fits = whole.len() < 19 || field.parse::<i64>().is_ok();
        if fits { INT | NUMERIC | float_if_exact(unsigned, whole, fraction) } else { TEXT }
    } else if exponent.starts_with(['e', 'E']) || exponent.is_empty() && fraction.len() > 9 {
        text::parse_float(field).map_or(TEXT, |_| FLOAT)
    } else if exponent.is_empty() && !fraction.is_empty() && whole.len() <= 29 {
        NUMERIC | float_if_exact(unsigned, whole, fraction)
    } else {
        TEXT
    }
}

/// The digits that `text` starts with, and the rest.
#[inline]
fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// [`FLOAT`] if a float gives back the digits of `number`, which are `whole` and `fraction`.
#[inline]
fn float_if_exact(number: &str, whole: &str, fraction: &str) -> Types {
    let is_exact = whole.len() + fraction.len() <= 15
        || number.parse::<f64>().is_ok_and(|float| format!("{float:.*}", fraction.len()) == number);
    if is_exact { FLOAT } else { TEXT }
}
