//! The fields of structs, at any depth. A *path* names one: each name is a field of the struct before it, or
//! of the structs in the array before it.

use super::{Column, ColumnType, find_column, same_name};

impl ColumnType {
    /// Whether it is a struct, or an array of them.
    pub fn has_fields(&self) -> bool {
        !self.fields().is_empty()
    }

    fn fields(&self) -> &[Column] {
        match self {
            Self::Struct(fields) => fields,
            Self::Array(item) => item.fields(),
            _ => &[],
        }
    }
}

/// `ty` with the fields that only `other` has, after its own.
pub(crate) fn grown(ty: &ColumnType, other: &ColumnType) -> ColumnType {
    match (ty, other) {
        (ColumnType::Array(item), ColumnType::Array(other)) => {
            ColumnType::Array(Box::new(grown(item, other)))
        }
        (ColumnType::Struct(fields), ColumnType::Struct(others)) => {
            let old = fields.iter().map(|field| match find_column(others, &field.name) {
                Some(other) => Column { ty: grown(&field.ty, &other.ty), ..field.clone() },
                None => field.clone(),
            });
            let new = others.iter().filter(|other| find_column(fields, &other.name).is_none());
            ColumnType::Struct(old.chain(new.map(|new| Column::new(&new.name, new.ty.clone()))).collect())
        }
        _ => ty.clone(),
    }
}

/// Whether `new` is `old` with further fields.
pub(crate) fn has_grown(old: &Column, new: &Column) -> bool {
    old.native.is_none() && old.ty != new.ty && grown(&old.ty, &new.ty) == new.ty
}

/// The fields that `new` has and `old` lacks, each with its path.
pub(crate) fn added(old: &ColumnType, new: &ColumnType) -> Vec<(Vec<String>, ColumnType)> {
    let mut found = Vec::new();
    for field in new.fields().iter().filter(|_| old.has_fields()) {
        let within = match find_column(old.fields(), &field.name) {
            Some(known) => added(&known.ty, &field.ty),
            None => vec![(Vec::new(), field.ty.clone())],
        };
        found.extend(within.into_iter().map(|(path, ty)| ([vec![field.name.clone()], path].concat(), ty)));
    }
    found
}

/// `ty` without the field at `path`. A struct that is left with no field is `json`.
pub(crate) fn without(ty: &ColumnType, path: &[String]) -> ColumnType {
    match (ty, path) {
        (ColumnType::Array(item), _) if item.has_fields() => match without(item, path) {
            ColumnType::Json => ColumnType::Json,
            item => ColumnType::Array(Box::new(item)),
        },
        (ColumnType::Struct(fields), [name, rest @ ..]) => {
            let kept = fields.iter().filter_map(|field| match same_name(&field.name, name) {
                true if rest.is_empty() => None,
                true => Some(Column::new(&field.name, without(&field.ty, rest))),
                false => Some(field.clone()),
            });
            Some(kept.collect::<Vec<_>>())
                .filter(|kept| !kept.is_empty())
                .map_or(ColumnType::Json, ColumnType::Struct)
        }
        _ => ty.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ty(name: &str) -> ColumnType {
        name.parse().unwrap()
    }

    #[test]
    fn old_fields_keep_their_place_and_type() {
        let old = ty("struct<a int64, items array<struct<sku string>>>");
        let new = grown(&old, &ty("struct<b bool, items array<struct<n int64>>, A string>"));
        assert_eq!(new, ty("struct<a int64, items array<struct<sku string, n int64>>, b bool>"));
        let paths: Vec<_> = added(&old, &new).into_iter().map(|(path, _)| path).collect();
        assert_eq!(paths, [&["items", "n"][..], &["b"]]);
        assert_eq!(paths.iter().fold(new, |ty, path| without(&ty, path)), old);
    }
}
