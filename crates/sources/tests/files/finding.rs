//! Which files make a batch, and that they stay as they were found.

use std::{fs, path::Path};

use mergeline_core::{Error, ErrorKind, source::Source, spec::SourceSpec};
use mergeline_sources::Files;
use tempfile::TempDir;

use crate::support::{assert_says, csv, gzip};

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
fn names_that_are_not_utf8_are_matched_and_stay_apart() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

    let sample = csv("id\n1\n");
    for name in [&b"\x82\xa0.csv"[..], b"\x82\xa2.csv", b"\xe8\x8c.csv"] {
        fs::write(sample.folder.path().join(OsStr::from_bytes(name)), "id\n2\n").unwrap();
    }
    assert_eq!(
        paths(&sample.spec, sample.folder.path(), &[]),
        ["in.csv", "\u{fffd}{82}\u{fffd}{a0}.csv", "\u{fffd}{82}\u{fffd}{a2}.csv", "\u{fffd}{e88c}.csv"]
    );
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
fn a_folder_is_pointed_out_with_a_glob_that_matches_its_files() {
    let folder = landing();
    fs::create_dir_all(folder.path().join("[lake]/day=1")).unwrap();
    fs::create_dir(folder.path().join("dump")).unwrap();
    for name in ["[lake]/_SUCCESS", "[lake]/day=1/a.snappy.JSON.gz", "dump/part-0"] {
        fs::write(folder.path().join(name), "").unwrap();
    }
    for (path, only_new_files, glob, files) in [
        ("data", false, "data/*.csv", 3),
        ("data/", true, "data/*.csv", 3),
        ("[lake]", true, "[[]lake[]]/*/*.JSON.gz", 1),
        ("du*", false, "du*/*", 1),
        ("data/folder.csv", true, "data/folder.csv/*.csv", 0),
    ] {
        let mut spec = spec(path);
        spec.only_new_files = only_new_files;
        let error = Files::open(&spec, folder.path(), &[]).unwrap_err();
        assert_says(error.hint().unwrap(), &["folder", &format!("{glob:?}")]);
        spec.path = Some(glob.into());
        assert_eq!(paths(&spec, folder.path(), &[]).len(), files, "{glob}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn readers_of_a_pipes_copy_do_not_disturb_each_other() {
    use std::{io::Write, os::fd::AsRawFd};

    let (reader, mut writer) = std::io::pipe().unwrap();
    let writing = std::thread::spawn(move || write!(writer, "id\n{}", "1234567\n".repeat(300_000)).unwrap());
    let sample = csv("").typed("id int64");
    let files = Files::open(&sample.spec, sample.folder.path(), &[format!("/dev/fd/{}", reader.as_raw_fd())])
        .unwrap();
    writing.join().unwrap();
    let (identity, mut rows) = (files.identify(0).unwrap(), 0);
    let read = files.read(&sample.request, &mut |chunk| {
        rows += chunk.rows.num_rows();
        files.identify(0).map(|again| assert_eq!(again, identity))
    });
    assert_eq!(read.map(|()| rows).unwrap(), 300_000);
}

#[test]
fn an_error_keeps_its_cause() {
    let error = csv(&gzip("id\n1\n")[..12]).try_load().unwrap_err();
    assert!(std::error::Error::source(&error).is_some_and(|cause| cause.is::<std::io::Error>()), "{error}");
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
    let read =
        files.read(&sample.request, &mut |_| fs::write(&path, "id\n1\n2\n").map_err(Error::from_cause));
    assert_says(read.unwrap_err().message(), &["in.csv", "changed"]);
    fs::remove_file(&path).unwrap();
    assert_says(files.survey(&sample.request).unwrap_err().message(), &["in.csv", "vanished"]);
}

#[test]
fn a_cancelled_read_stops() {
    let sample = csv(format!("id\n{}", "1\n".repeat(500_000))).typed("id int64");
    let read = sample.open().read(&sample.request, &mut |_| {
        sample.request.cancel.cancel();
        Ok(())
    });
    assert_eq!(read.unwrap_err().kind(), ErrorKind::Interrupted);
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
