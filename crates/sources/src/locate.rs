//! Which files make a batch.

use std::{
    env, io,
    path::{Component, Path, PathBuf, absolute},
};

use glob::{MatchOptions, Pattern};
use mergeline_core::{Error, Result, quoted, spec::SourceSpec};

use crate::input::Input;

pub(crate) fn locate(spec: &SourceSpec, folder: &Path, overrides: &[String]) -> Result<Vec<Input>> {
    let (base, patterns) = match &spec.path {
        _ if !overrides.is_empty() => (Path::new(""), overrides),
        Some(path) => (folder, std::slice::from_ref(path)),
        None => {
            return Err(
                Error::usage("there is no file to read").with_hint("set `source.path`, or pass `--source`")
            );
        }
    };
    if overrides.iter().filter(|pattern| *pattern == "-").count() > 1 {
        return Err(Error::usage("`--source -` is given twice, but standard input can be read only once"));
    }
    let current = env::current_dir().unwrap_or_default();
    let mut inputs = Vec::new();
    for pattern in patterns {
        if pattern == "-" && !overrides.is_empty() {
            if spec.only_new_files {
                return Err(Error::usage(
                    "`only_new_files` remembers files by path, and standard input has none",
                ));
            }
            inputs.push(Input::stream(io::stdin().lock(), "standard input".to_owned())?);
            continue;
        }
        let paths = matches(base, pattern)?;
        // A landing folder may be empty, but a file that the user names must be there.
        let may_be_empty = spec.only_new_files && (overrides.is_empty() || is_glob(pattern));
        if paths.is_empty() && !may_be_empty {
            return Err(no_match(&base.join(pattern), &current));
        }
        for path in paths {
            let (name, identity) = (short_name(&path, &current), path_from(&current.join(folder), &path));
            inputs.push(Input::file(path, name, identity)?);
        }
    }
    Ok(inputs)
}

fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

fn matches(base: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let literal = base.join(pattern);
    if literal.exists() && !literal.is_dir() {
        return Ok(vec![literal]);
    }
    let mut paths = Vec::new();
    expand(base.to_owned(), Path::new(pattern), &mut paths)?;
    paths.sort();
    paths.dedup();
    Ok(paths)
}

/// Adds the files that `pattern` matches from `path`.
///
/// The library's own walk passes over names that are not UTF-8, which would lose their rows in silence.
fn expand(path: PathBuf, pattern: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    let mut parts = pattern.components();
    let Some(part) = parts.next() else {
        found.extend((path.exists() && !path.is_dir()).then_some(path));
        return Ok(());
    };
    let (text, rest) = (part.as_os_str().to_string_lossy(), parts.as_path());
    if !matches!(part, Component::Normal(_)) || !is_glob(&text) {
        return expand(path.join(part), rest, found);
    }
    let glob = Pattern::new(&text)
        .map_err(|error| Error::usage(format!("{} is not a valid glob: {}", quoted(&text), error.msg)))?;
    let folder = Path::new(".").join(&path);
    if !folder.is_dir() {
        return Ok(());
    }
    // As in a shell, `*` skips hidden files, which is what uploads in progress and editors leave around.
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let unlisted = |error| Error::refused(format!("cannot list {}: {error}", folder.display()));
    for entry in folder.read_dir().map_err(unlisted)? {
        let entry = entry.map_err(unlisted)?;
        if glob.matches_with(&entry.file_name().to_string_lossy(), options) {
            // `**` does not follow links, which may form a loop.
            let goes_deeper = text == "**" && entry.file_type().map_err(unlisted)?.is_dir();
            if goes_deeper || text != "**" || rest.as_os_str().is_empty() {
                expand(path.join(entry.file_name()), if goes_deeper { pattern } else { rest }, found)?;
            }
        }
    }
    if text == "**" { expand(path, rest, found) } else { Ok(()) }
}

fn no_match(path: &Path, current: &Path) -> Error {
    let name = Some(short_name(path, current)).filter(|name| !name.is_empty()).unwrap_or(".".into());
    let error = Error::refused(format!("no file matches {name}"));
    if path.is_dir() {
        error.with_hint(format!("it is a folder: name its files, as in {name}/*.csv"))
    } else {
        error
    }
}

fn short_name(path: &Path, current: &Path) -> String {
    let path = path.strip_prefix(current).unwrap_or(path);
    path.components().filter(|part| *part != Component::CurDir).collect::<PathBuf>().display().to_string()
}

/// The way from `folder` to `file`, with `/`. It is the same however the two were spelled.
fn path_from(folder: &Path, file: &Path) -> String {
    // Links to folders are followed, but a link to a file is known by its own name.
    let resolve = |folder: &Path| folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let file = absolute(file).unwrap_or_else(|_| file.to_owned());
    let (from, to) = (resolve(folder), resolve(file.parent().unwrap_or(&file)));
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    let up = from.iter().skip(shared).map(|_| "..".into());
    let down = to.iter().skip(shared).chain(file.file_name()).map(|part| part.to_string_lossy());
    up.chain(down).collect::<Vec<_>>().join("/")
}
