//! Exact decimals of any measures. `numeric` is the one with 38 digits, 9 of them after the point.

use super::{
    Bound, Column, ColumnType, Value,
    text::{MAX_PRECISION, NUMERIC_SCALE},
};

impl ColumnType {
    /// The type `numeric(precision, scale)`, if there is one.
    pub fn decimal(precision: u32, scale: u32) -> Option<Self> {
        match (precision, scale) {
            (MAX_PRECISION, NUMERIC_SCALE) => Some(Self::Numeric),
            (1..=MAX_PRECISION, _) if scale <= precision => {
                Some(Self::Decimal { precision: precision as u8, scale: scale as u8 })
            }
            _ => None,
        }
    }

    /// The type of an engine's column with these measures, and what it does not hold of that type. It is
    /// plain `numeric` wherever that holds all its values.
    pub fn of_stored_decimal(precision: u32, scale: u32) -> (Self, Vec<Bound>) {
        match Self::decimal(precision, scale).map(|ty| ty.widened()) {
            Some(ty @ Self::Decimal { .. }) => (ty, Vec::new()),
            _ => (Self::Numeric, vec![Bound::Decimal(precision, scale)]),
        }
    }

    /// The precision and the scale, if this is a decimal of either kind.
    pub fn digits(&self) -> Option<(u32, u32)> {
        match *self {
            Self::Numeric => Some((MAX_PRECISION, NUMERIC_SCALE)),
            Self::Decimal { precision, scale } => Some((precision.into(), scale.into())),
            _ => None,
        }
    }

    /// The same type, with plain `numeric` for each decimal in it whose values that holds.
    #[must_use]
    pub fn widened(&self) -> Self {
        match self {
            Self::Array(item) => Self::Array(Box::new(item.widened())),
            Self::Struct(fields) => Self::Struct(
                fields.iter().map(|field| Column { ty: field.ty.widened(), ..field.clone() }).collect(),
            ),
            _ if self.digits().is_some_and(fits_numeric) => Self::Numeric,
            other => other.clone(),
        }
    }
}

fn fits_numeric((precision, scale): (u32, u32)) -> bool {
    scale <= NUMERIC_SCALE && precision.saturating_sub(scale) <= MAX_PRECISION - NUMERIC_SCALE
}

impl Value {
    /// The digits as an integer and how many of them follow the point, if this is a decimal of either kind.
    pub fn unscaled(&self) -> Option<(i128, u32)> {
        match *self {
            Self::Numeric(digits) => Some((digits, NUMERIC_SCALE)),
            Self::Decimal(digits, scale) => Some((digits, scale.into())),
            _ => None,
        }
    }

    /// This decimal times 10 to the power of `scale`, if that is an integer.
    pub(super) fn at_scale(&self, scale: u32) -> Option<i128> {
        let (digits, own) = self.unscaled()?;
        if own == scale {
            return Some(digits);
        }
        let factor = 10_i128.checked_pow(own.abs_diff(scale))?;
        if own < scale { digits.checked_mul(factor) } else { (digits % factor == 0).then(|| digits / factor) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_is_exact_or_does_not_fit() {
        let read =
            |text: &str, ty: &str| Value::parse(text, &ty.parse().unwrap()).map(|value| value.to_string());
        let finest = format!("-0.{}", "9".repeat(38));
        assert_eq!(read(&finest, "numeric(38,38)").unwrap(), finest);
        assert_eq!(read("1.2500e2", "numeric(3)").unwrap(), "125");
        assert_eq!(read("0.000000000000000001", "NUMERIC( 38, 18 )").unwrap(), "0.000000000000000001");
        for (text, ty) in [("1000", "numeric(5,2)"), ("1.234", "numeric(5,2)"), ("1", "numeric(38,38)")] {
            assert_eq!(read(text, ty), None, "{text}");
        }
    }

    #[test]
    fn measures_have_limits() {
        assert_eq!("numeric(38,9)".parse(), Ok(ColumnType::Numeric));
        for name in ["numeric(39,2)", "numeric(0)", "numeric(2,3)", "numeric(5,", "numeric(a)"] {
            assert!(name.parse::<ColumnType>().unwrap_err().contains("numeric(38,18)"), "{name}");
        }
    }
}
