//! Files as a [`Source`]: each goes to the reader of its format, and must not change while it is read.

use std::path::Path;

use mergeline_core::{
    Error, Result,
    source::{Chunk, FileIdentity, FoundColumn, ReadRequest, Source},
    spec::{Format, SourceSpec},
};

use crate::{
    csv, input::Input, jsonl, locate::locate, options::Options, parquet, reach::Reach, scan::Scan,
    survey::Survey,
};

/// The files of one batch.
#[derive(Debug)]
pub struct Files {
    inputs: Vec<Input>,
    options: Options,
    reach: Option<Reach>,
}

impl Files {
    /// Finds the files that `spec.path` matches from `folder`, in name order.
    ///
    /// Any `overrides` replace the path. They are files or globs from the current directory, and keep
    /// their order; `-` is standard input, which is read to its end here. Each must match a file, but
    /// with `spec.only_new_files` a glob need not. A file that changes after this call can no longer be read.
    pub fn open(spec: &SourceSpec, folder: &Path, overrides: &[String]) -> Result<Self> {
        let options = Options::new(spec).map_err(|mut problems| problems.swap_remove(0).1)?;
        let reach = spec.path.as_ref().and_then(|pattern| Reach::of(folder, pattern));
        Ok(Self { inputs: locate(spec, folder, overrides)?, options, reach })
    }

    /// Checks the options without touching a file. Gives each mistake, with its key under `source:`.
    pub fn check_options(spec: &SourceSpec) -> Vec<(&'static str, Error)> {
        Options::new(spec).err().unwrap_or_default()
    }

    fn input(&self, file: usize) -> Result<&Input> {
        self.inputs.get(file).ok_or_else(|| Error::fatal(format!("the batch has no file number {file}")))
    }

    fn for_each_file(&self, request: &ReadRequest, mut read: impl FnMut(&Scan) -> Result<()>) -> Result<()> {
        request.files.iter().try_for_each(|&file| {
            let input = self.input(file)?;
            let format = self.options.format.unwrap_or_else(|| input.format());
            input.unchanged_during(|| read(&Scan { file, input, format, options: &self.options, request }))
        })
    }
}

impl Source for Files {
    fn names(&self) -> Vec<String> {
        self.inputs.iter().map(|input| input.name.clone()).collect()
    }

    fn identify(&self, file: usize) -> Result<FileIdentity> {
        self.input(file)?.identify()
    }

    fn would_list(&self, path: &str) -> bool {
        self.reach.as_ref().is_some_and(|reach| reach.covers(path))
    }

    fn survey(&self, request: &ReadRequest) -> Result<Vec<FoundColumn>> {
        let mut survey = Survey::default();
        self.for_each_file(request, |scan| {
            let found = match scan.format {
                Format::Jsonl => jsonl::survey(scan)?,
                Format::Parquet => parquet::survey(scan)?,
                _ => csv::survey(scan)?,
            };
            survey.merge(found).map_err(|error| error.at(&scan.input.name))
        })?;
        Ok(survey.finish())
    }

    fn read(&self, request: &ReadRequest, emit: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()> {
        self.for_each_file(request, |scan| match scan.format {
            Format::Jsonl => jsonl::read(scan, emit),
            Format::Parquet => parquet::read(scan, emit),
            _ => csv::read(scan, emit),
        })
    }
}
