//! `init`: a small working repository, written without overwriting anything.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use mergeline_core::{Error, Result};

use super::describe::schema_of;
use crate::{
    args::SchemaKind,
    output::{harmless, print},
};

const FILES: [(&str, &str); 12] = [
    ("mergeline.yaml", include_str!("../../template/project.yaml")),
    ("pipelines/customers.yaml", include_str!("../../template/pipeline.yaml")),
    ("pipelines/customers.test.yaml", include_str!("../../template/test.yaml")),
    ("pipelines/countries.yaml", include_str!("../../template/countries.yaml")),
    ("pipelines/events.yaml", include_str!("../../template/events.yaml")),
    ("pipelines/products.yaml", include_str!("../../template/products.yaml")),
    ("data/countries.csv", include_str!("../../template/countries.csv")),
    ("data/events/2025-03-01.csv", include_str!("../../template/events.csv")),
    ("data/products.csv", include_str!("../../template/products.csv")),
    ("data/customers.csv", include_str!("../../template/customers.csv")),
    (".gitignore", include_str!("../../template/gitignore")),
    (".github/workflows/mergeline.yml", include_str!("../../template/workflow.yml")),
];

const SCHEMAS: [(&str, SchemaKind); 3] = [
    (".schemas/pipeline.json", SchemaKind::Pipeline),
    (".schemas/project.json", SchemaKind::Project),
    (".schemas/test.json", SchemaKind::Test),
];

pub(super) fn write_repo(folder: &Path) -> Result<()> {
    let mut files: Vec<_> =
        FILES.map(|(name, text)| (name, text.replace("{version}", env!("CARGO_PKG_VERSION")))).into();
    for (name, kind) in SCHEMAS {
        files.push((name, format!("{:#}\n", schema_of(kind)?)));
    }
    let mut summary = String::new();
    for (name, text) in files {
        let path = folder.join(name);
        let made = path.parent().map_or(Ok(()), fs::create_dir_all).map(|()| File::create_new(&path));
        let verb = match made {
            Ok(Err(error)) if error.kind() == io::ErrorKind::AlreadyExists => Ok("kept "),
            made => made.flatten().and_then(|mut file| file.write_all(text.as_bytes())).map(|()| "wrote"),
        };
        let verb =
            verb.map_err(|error| Error::from_cause(error).at(format!("cannot write {}", path.display())))?;
        summary += &format!("{verb} {}\n", path.strip_prefix(".").unwrap_or(&path).display());
    }
    print(&*harmless(
        &(summary + "\nNext, in that folder: mergeline test, mergeline run, mergeline show customers\n"),
    ))
    .map(drop)
}
