//! Whether a value survives in a column whose engine type is narrower than its own.

use super::{Bound, Value, text::NUMERIC_SCALE};

impl Bound {
    /// Whether a column with this bound keeps `value` unchanged.
    pub fn holds(self, value: &Value) -> bool {
        match (self, value) {
            (_, Value::Array(items)) => items.iter().all(|item| self.holds(item)),
            (Self::Integer(min, max), Value::Int64(n)) => (min..=max).contains(n),
            (Self::Decimal(precision, scale), Value::Numeric(n)) => {
                let step = 10_i128.pow(NUMERIC_SCALE.saturating_sub(scale));
                let limit = 10_u128.checked_pow(precision.saturating_sub(scale) + NUMERIC_SCALE);
                n % step == 0 && limit.is_none_or(|limit| n.unsigned_abs() < limit)
            }
            (Self::Digits(most), Value::Numeric(n)) => {
                let unit = 10_i128.pow(NUMERIC_SCALE);
                let is_integer = n % unit == 0 && i64::try_from(n / unit).is_ok();
                is_integer || n.unsigned_abs().to_string().trim_end_matches('0').len() <= most as usize
            }
            // 0.1 is no f32, but it reads back as 0.1, which is what the user means by unchanged.
            (Self::Float32, Value::Float64(x)) => {
                x.is_nan() || f64::from(*x as f32) == *x || (*x as f32).to_string().parse() == Ok(*x)
            }
            (Self::Length(most), Value::String(text)) => text.chars().count() <= most,
            (Self::Length(most), Value::Bytes(bytes)) => bytes.len() <= most,
            (Self::SecondDigits(digits), Value::Time(t) | Value::Datetime(t) | Value::Timestamp(t)) => {
                t % 10_i64.pow(6_u32.saturating_sub(digits)) == 0
            }
            (Self::Uuid, Value::String(text)) => uuid::Uuid::try_parse(text).is_ok(),
            (Self::NoNumberLikeText, Value::String(text) | Value::Json(text)) => {
                let is_number =
                    text.contains(|c: char| c.is_ascii_digit()) && text.trim().parse::<f64>().is_ok();
                !is_number || text.parse::<i64>().is_ok_and(|n| n.to_string() == *text)
            }
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::ColumnType;

    #[test]
    fn bounds_reject_what_the_engine_would_change() {
        let holds = |bound: Bound, text, ty| bound.holds(&Value::parse(text, &ty).unwrap());
        assert!(holds(Bound::Decimal(5, 2), "-999.99", ColumnType::Numeric));
        assert!(!holds(Bound::Decimal(5, 2), "1000", ColumnType::Numeric));
        assert!(!holds(Bound::Decimal(5, 2), "1.234", ColumnType::Numeric));
        assert!(holds(Bound::Digits(15), "9223372036854775807", ColumnType::Numeric));
        assert!(!holds(Bound::Digits(15), "1234567.123456789", ColumnType::Numeric));
        assert!(holds(Bound::Float32, "0.1", ColumnType::Float64));
        assert!(!holds(Bound::Float32, "0.123456789012", ColumnType::Float64));
        assert!(holds(Bound::Length(2), "お茶", ColumnType::String));
        assert!(!holds(Bound::SecondDigits(3), "12:00:00.0001", ColumnType::Time));
    }
}
