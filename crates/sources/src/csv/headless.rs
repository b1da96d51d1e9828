//! Files with no header, whose columns `source.header` names.

use std::cmp::Reverse;

use mergeline_core::{Error, Result, data::same_name, quoted, spec::suggest};

use super::candidate::{Candidate, Head, missing};
use crate::{hive, limits::check_columns, scan::Scan};

/// What stands in for the header of the file that starts with `head`: a line of no length, with these `names`.
pub(super) fn header(names: &[String], head: &Head, scan: &Scan) -> Result<Candidate> {
    let names: Vec<String> = names.iter().map(|name| name.trim().to_owned()).collect();
    check_columns(names.len())?;
    if let Some(name) = missing(&names, scan.header_names, head.mapping).first() {
        let error = Error::refused(format!(
            "`source.header` has no column {}; {}",
            quoted(name),
            suggest(name, &names)
        ));
        return Err(hive::hint_for(name, scan).into_iter().fold(error, Error::with_hint));
    }
    let first = first_record(head, names.len())?;
    let own = first.as_ref().map_or(&[][..], |line| &line.names);
    if own.len() == names.len() && own.iter().zip(&names).all(|(own, name)| same_name(own, name)) {
        let lines = scan.options.skip_lines + 1;
        return Err(Error::refused("the file has a header, although `source.header` is for files with none")
            .with_hint(format!("remove the option, or set `source.skip_lines: {lines}`")));
    }
    let dialect = first.map_or_else(|| head.dialects[0].clone(), |line| line.dialect);
    Ok(Candidate {
        start: 0,
        end: 0,
        dialect,
        fields: names.len(),
        names,
        matches: 0,
        has_stray_quote: false,
    })
}

/// The first line of a file with no header, in the dialect in which most lines have `width` fields.
fn first_record(head: &Head, width: usize) -> Result<Option<Candidate>> {
    let readings = head.dialects.iter().filter_map(|dialect| {
        let lines: Vec<Candidate> =
            Head { dialects: vec![dialect.clone()], ..*head }.candidates(&[]).collect();
        Some((lines.iter().filter(|line| line.fields == width).count(), lines.into_iter().next()?))
    });
    let mut readings: Vec<(usize, Candidate)> = readings.collect();
    readings.sort_by_key(|(fitting, first)| (Reverse(*fitting), first.fields.abs_diff(width)));
    if let [(most, first), (next, second), ..] = &readings[..]
        && most == next
        && *most > 0
        && width > 1
    {
        let [first, second] = [first, second].map(|line| char::from(line.dialect.delimiter).to_string());
        return Err(Error::refused(format!("cannot tell whether the delimiter is {first:?} or {second:?}"))
            .with_hint(format!("set `source.delimiter: {first:?}` or `source.delimiter: {second:?}`")));
    }
    Ok(readings.into_iter().next().map(|(_, first)| first))
}
