//! Laying SQL out for people, without changing what it means.

use mergeline_core::Error;

const LINE: usize = 90;
/// Parsers limit the depth of an expression, and a flat chain of `AND` or `OR` is as deep as it is long.
const LONGEST_CHAIN: usize = 64;

/// Indents every line, except where the break is part of a quoted name or string.
pub fn indent(sql: &str) -> String {
    let mut indented = String::from("  ");
    let mut open_quote = None;
    for c in sql.chars() {
        indented.push(c);
        match (open_quote, c) {
            (None, '\n') => indented.push_str("  "),
            (None, '"' | '\'' | '`') => open_quote = Some(c),
            (Some(quote), _) if quote == c => open_quote = None,
            _ => {}
        }
    }
    indented
}

/// `sql` in parentheses, on lines of its own if it has several.
pub fn parenthesized(sql: &str) -> String {
    if sql.contains('\n') { format!("(\n{}\n)", indent(sql)) } else { format!("({sql})") }
}

/// The items with commas between them, wrapped onto further lines as needed.
pub fn comma_list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let (mut list, mut line_start) = (String::new(), 0);
    for item in items {
        if list.len() - line_start + item.as_ref().len() > LINE && !list.is_empty() {
            list.push_str(",\n  ");
            line_start = list.len();
        } else if !list.is_empty() {
            list.push_str(", ");
        }
        list.push_str(item.as_ref());
    }
    list
}

/// The terms joined by `OR`, in parentheses if there are several.
pub(crate) fn any_of(terms: &[String]) -> String {
    match terms {
        [] => "FALSE".into(),
        [only] => only.clone(),
        _ if terms.len() > LONGEST_CHAIN => {
            any_of(&terms.chunks(LONGEST_CHAIN).map(any_of).collect::<Vec<_>>())
        }
        _ if terms.iter().map(String::len).sum::<usize>() > LINE => parenthesized(&terms.join("\nOR ")),
        _ => format!("({})", terms.join(" OR ")),
    }
}

/// The terms joined by `AND`.
pub(crate) fn all_of(terms: &[String]) -> String {
    match terms {
        [] => "TRUE".into(),
        _ if terms.len() > LONGEST_CHAIN => {
            all_of(&terms.chunks(LONGEST_CHAIN).map(|some| parenthesized(&all_of(some))).collect::<Vec<_>>())
        }
        _ => terms.join(" AND "),
    }
}

/// Two hexadecimal digits for each byte.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The error for a part of a plan that a newer core knows and this renderer does not.
pub fn unsupported(what: &impl std::fmt::Debug) -> Error {
    Error::fatal(format!("this version of mergeline-sql cannot render {what:?}"))
        .with_hint("use the same version of every mergeline crate")
}
