//! Which files make a batch, and that they stay as they were found.

use std::{fs, path::Path};

use mergeline_core::{ErrorKind, source::Source, spec::SourceSpec};
use mergeline_sources::Files;
use tempfile::TempDir;

use crate::support::{assert_says, csv};

/// A folder whose own name would be a glob.
fn landing() -> TempDir {
    let folder = TempDir::with_prefix("[landing]*").unwrap();
    fs::create_dir_all(folder.path().join("data/folder.csv")).unwrap();
    for name in ["b.csv", "a.csv", "[a].csv", ".partial.csv"] {
        fs::write(folder.path().join("data").join(name), "id\n1\n").unwrap();
    }
    folder
}

fn spec(path: &str) -> SourceSpec {
    let mut spec = SourceSpec::default();
    spec.path = Some(path.into());
    spec
}

fn paths(spec: &SourceSpec, folder: &Path, overrides: &[String]) -> Vec<String> {
    let files = Files::open(spec, folder, overrides).unwrap();
    (0..files.names().len()).map(|file| files.identify(file).unwrap().path).collect()
}

#[test]
fn a_glob_matches_visible_files_in_name_order() {
    let folder = landing();
    assert_eq!(paths(&spec("data/*.csv"), folder.path(), &[]), ["data/[a].csv", "data/a.csv", "data/b.csv"]);
    assert_eq!(paths(&spec("./data/[a].csv"), folder.path(), &[]), ["data/[a].csv"]);
    assert_eq!(paths(&spec("../a*"), &folder.path().join("data/folder.csv"), &[]), ["../a.csv"]);
}

#[test]
fn a_glob_may_span_folders() {
    let folder = landing();
    fs::write(folder.path().join("data/folder.csv/b.csv"), "").unwrap();
    let both = ["data/b.csv", "data/folder.csv/b.csv"];
    assert_eq!(paths(&spec("**/b.csv"), folder.path(), &[]), both);
    assert_eq!(paths(&spec("data/**"), folder.path(), &[])[2..], both);
    assert_eq!(paths(&spec("*/*/b.csv"), folder.path(), &[]), both[1..]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_utf8_is_matched() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

    let sample = csv("id\n1\n");
    fs::write(sample.folder.path().join(OsStr::from_bytes(b"\x92\x83.csv")), "id\n2\n").unwrap();
    assert_eq!(sample.open().names().len(), 2);
}

#[test]
fn overrides_keep_their_order() {
    let folder = landing();
    let overrides = ["data/b.csv", "data/a.csv"].map(|name| folder.path().join(name).display().to_string());
    assert_eq!(paths(&spec("unused"), folder.path(), &overrides), ["data/b.csv", "data/a.csv"]);
}

#[test]
fn only_a_landing_folder_may_be_empty() {
    let (folder, mut spec) = (landing(), spec("data/*.tsv"));
    let error = Files::open(&spec, folder.path(), &[]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused);
    assert_says(error.message(), &["no file matches", "data/*.tsv"]);
    spec.only_new_files = true;
    assert_eq!(paths(&spec, folder.path(), &[]), [""; 0]);
    assert_says(Files::open(&spec, folder.path(), &["-".into()]).unwrap_err().message(), &["standard input"]);
}

#[test]
fn the_digest_is_xxh3_128() {
    assert_eq!(csv("").open().identify(0).unwrap().digest, "99aa06d3014798d86001c324468d497f");
    assert_eq!(csv("abc").open().identify(0).unwrap().digest, "06b05ab6733a618578af5f94892f3950");
}

#[test]
fn a_file_that_changes_or_vanishes_fails_the_read() {
    let sample = csv("id\n1\n").typed("id int64");
    let (files, path) = (sample.open(), sample.folder.path().join("in.csv"));
    let mut rewrite = |_| {
        fs::write(&path, "id\n1\n2\n").unwrap();
        Ok(())
    };
    assert_says(files.read(&sample.request, &mut rewrite).unwrap_err().message(), &["in.csv", "changed"]);
    fs::remove_file(&path).unwrap();
    assert_says(files.survey(&sample.request).unwrap_err().message(), &["in.csv", "vanished"]);
}

#[test]
fn a_cancelled_read_stops() {
    let sample = csv(format!("id\n{}", "1\n".repeat(500_000))).typed("id int64");
    let mut cancel = |_| {
        sample.request.cancel.cancel();
        Ok(())
    };
    assert_eq!(sample.open().read(&sample.request, &mut cancel).unwrap_err().kind(), ErrorKind::Interrupted);
}

#[test]
fn a_wrong_option_is_named() {
    for (key, value) in [
        ("delimiter", ";;"),
        ("delimiter", "\""),
        ("encoding", "klingon"),
        ("date_format", "DD/MM/YYYY"),
        ("date_format", "%d/%m"),
        ("date_format", "%Q"),
        ("decimal_separator", ";"),
    ] {
        let (blamed, error) = Files::check_options(&csv("").option(key, value).spec).remove(0);
        assert_eq!((blamed, error.kind()), (key, ErrorKind::Usage));
        assert_says(error.message(), &[value]);
    }
}
