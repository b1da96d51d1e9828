//! `numeric` in PostgreSQL's binary form, which the server sends faster than its text.

use mergeline_core::data::{ColumnType, Value};

use crate::field::from_text;

const POSITIVE: u16 = 0;
const NEGATIVE: u16 = 0x4000;
const INFINITY: u16 = 0xd000;
const MINUS_INFINITY: u16 = 0xf000;

struct Numeric<'a> {
    /// The power of 10,000 that the first group stands for.
    weight: i32,
    sign: u16,
    /// How many digits are printed after the point.
    scale: usize,
    /// Groups of four digits. Those before and after are zero.
    groups: &'a [[u8; 2]],
}

pub(super) fn decode(cell: &[u8], ty: &ColumnType) -> Value {
    let [_count, weight, sign, scale, groups @ ..] = cell.as_chunks().0 else {
        return Value::Bytes(cell.to_vec());
    };
    let (weight, sign) = (i16::from_be_bytes(*weight).into(), u16::from_be_bytes(*sign));
    let numeric = Numeric { weight, sign, scale: u16::from_be_bytes(*scale).into(), groups };
    numeric.as_decimal(ty).unwrap_or_else(|| from_text(numeric.text().as_bytes(), ty))
}

impl Numeric<'_> {
    /// The value, if it is a short number that plainly fits. The text decides about any other.
    fn as_decimal(&self, ty: &ColumnType) -> Option<Value> {
        let (precision, scale) =
            ty.digits().filter(|_| self.groups.len() <= 4 && matches!(self.sign, POSITIVE | NEGATIVE))?;
        let digits = self
            .groups
            .iter()
            .fold(0, |digits, group| digits * 10_000 + u64::from(u16::from_be_bytes(*group)));
        let shift = scale.cast_signed() + 4 * (self.weight + 1 - self.groups.len() as i32);
        let factor = 10_u64.checked_pow(shift.unsigned_abs())?;
        let size = match shift {
            0.. => u128::from(digits) * u128::from(factor),
            _ => (digits % factor == 0).then(|| (digits / factor).into())?,
        };
        let size = i128::try_from(size)
            .ok()
            .filter(|size| size.checked_ilog10().is_none_or(|log| log < precision))?;
        let unscaled = if self.sign == NEGATIVE { -size } else { size };
        Some(if *ty == ColumnType::Numeric {
            Value::Numeric(unscaled)
        } else {
            Value::Decimal(unscaled, scale as u8)
        })
    }

    /// As the server prints it.
    fn text(&self) -> String {
        let sign = match self.sign {
            POSITIVE => "",
            NEGATIVE => "-",
            INFINITY => return "Infinity".into(),
            MINUS_INFINITY => return "-Infinity".into(),
            _ => return "NaN".into(),
        };
        let whole: String = (0..=self.weight).map(|at| self.group(at)).collect();
        let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
        let fraction: String =
            (self.weight + 1..).take(self.scale.div_ceil(4)).map(|at| self.group(at)).collect();
        format!("{sign}{whole}{}{}", if self.scale > 0 { "." } else { "" }, &fraction[..self.scale])
    }

    fn group(&self, at: i32) -> String {
        let group = usize::try_from(at).ok().and_then(|at| self.groups.get(at));
        format!("{:04}", group.map_or(0, |group| u16::from_be_bytes(*group)))
    }
}
