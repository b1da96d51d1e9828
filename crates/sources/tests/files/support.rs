//! Reads a file as the runner does, and gives the result as text.

use std::{fs, io::Write, sync::Arc};

use arrow_array::{Array, RecordBatch};
use flate2::{Compression, write::GzEncoder};
use mergeline_core::{
    Result,
    data::{Column, ColumnType, Row},
    source::{BadRow, ReadRequest, Record, Source},
    spec::SourceSpec,
};
use mergeline_sources::Files;
use parquet::arrow::ArrowWriter;
use serde_json::json;
use tempfile::TempDir;

/// Files in a temporary folder, and how to read them.
pub(crate) struct Sample {
    pub(crate) folder: TempDir,
    pub(crate) spec: SourceSpec,
    options: serde_json::Value,
    pub(crate) request: ReadRequest,
}

pub(crate) fn file(name: &str, content: impl AsRef<[u8]>) -> Sample {
    let mut spec = SourceSpec::default();
    spec.path = Some("*".into());
    Sample {
        folder: TempDir::new().unwrap(),
        spec,
        options: json!({"path": "*"}),
        request: ReadRequest::default(),
    }
    .and(name, content)
}

pub(crate) fn jsonl(content: impl AsRef<[u8]>) -> Sample {
    file("in.jsonl", content)
}

pub(crate) fn csv(content: impl AsRef<[u8]>) -> Sample {
    file("in.csv", content)
}

/// Columns from text such as `id int64, day date`.
pub(crate) fn columns(list: &str) -> Vec<Column> {
    match format!("struct<{list}>").parse().unwrap() {
        ColumnType::Struct(columns) => columns,
        other => panic!("{other} is no struct"),
    }
}

impl Sample {
    pub(crate) fn and(mut self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.folder.path().join(name).parent().unwrap()).unwrap();
        fs::write(self.folder.path().join(name), content).unwrap();
        self.request.files.push(self.request.files.len());
        self
    }

    pub(crate) fn option(mut self, key: &str, value: impl Into<serde_json::Value>) -> Self {
        self.options[key] = value.into();
        self.spec = serde_json::from_value(self.options.clone()).unwrap();
        self
    }

    /// Sets the options in the object `options`.
    pub(crate) fn options(self, options: serde_json::Value) -> Self {
        options
            .as_object()
            .unwrap()
            .iter()
            .fold(self, |sample, (key, value)| sample.option(key, value.clone()))
    }

    /// Sets the options that the first refusal, bad row or warning proposes before its first alternative.
    #[track_caller]
    pub(crate) fn follow_hint(self) -> Self {
        let advice = match self.try_load() {
            Err(error) => error.hint().unwrap().to_owned(),
            Ok(loaded) => {
                loaded.bad.into_iter().filter_map(|row| row.hint).chain(loaded.warnings).next().unwrap()
            }
        };
        let clause = advice
            .split("; ")
            .find(|clause| clause.contains("`source."))
            .unwrap_or_else(|| panic!("{advice}"));
        let settings = clause
            .split("` or `")
            .next()
            .unwrap()
            .split('`')
            .filter_map(|code| code.strip_prefix("source.")?.split_once(": "));
        settings.fold(self, |sample, (key, value)| {
            sample.option(key, serde_json::from_str(value).unwrap_or(json!(value)))
        })
    }

    pub(crate) fn typed(mut self, list: &str) -> Self {
        self.request.columns = columns(list);
        self
    }

    pub(crate) fn keyed(mut self, key: &str) -> Self {
        self.request.header_names.push(key.into());
        self
    }

    pub(crate) fn open(&self) -> Files {
        Files::open(&self.spec, self.folder.path(), &[]).unwrap()
    }

    /// Surveys the files, and reads the known columns and then the others.
    pub(crate) fn try_load(&self) -> Result<Loaded> {
        let (files, mut request) = (self.open(), self.request.clone());
        let mut warnings = Vec::new();
        for found in files.survey(&request)? {
            warnings.extend(found.doubt);
            if !self.request.columns.iter().any(|known| known.name.eq_ignore_ascii_case(&found.name)) {
                request.columns.push(Column::new(found.name, found.ty.unwrap_or(ColumnType::String)));
            }
        }
        let mut loaded = Loaded { columns: request.columns.clone(), warnings, ..Loaded::default() };
        files.read(&request, &mut |chunk| {
            for row in 0..chunk.rows.num_rows() {
                let cells = request.columns.iter().zip(chunk.rows.columns());
                loaded.values.push(cells.map(|(column, array)| column.ty.value_at(array, row)).collect());
                loaded.records.push((chunk.origin)(row));
            }
            loaded.chunks += 1;
            loaded.warnings.extend(chunk.warnings.into_iter().map(|(_, text)| text));
            loaded.bad.extend(chunk.bad);
            loaded.absent = chunk.absent;
            Ok(())
        })?;
        Ok(loaded)
    }

    #[track_caller]
    pub(crate) fn load(&self) -> Loaded {
        self.try_load().unwrap()
    }

    /// The rows, of which none may be bad.
    #[track_caller]
    pub(crate) fn rows(&self) -> Vec<String> {
        let loaded = self.load();
        assert_eq!(loaded.bad, []);
        loaded.rows()
    }

    /// Asserts that the batch is refused with these words in the message or its hint.
    #[track_caller]
    pub(crate) fn is_refused(&self, words: &[&str]) {
        let error = self.try_load().unwrap_err();
        assert_eq!(error.kind(), mergeline_core::ErrorKind::Refused);
        assert_says(&error.to_string(), words);
    }

    /// Asserts that exactly one row is bad, with these words in the reason or its hint.
    #[track_caller]
    pub(crate) fn has_bad_row(&self, line: u64, words: &[&str]) {
        let bad = self.load().bad;
        assert_eq!(bad.iter().map(|row| row.record.line).collect::<Vec<_>>(), [line], "{bad:?}");
        assert_says(&format!("{}\n{}", bad[0].reason, bad[0].hint.as_deref().unwrap_or_default()), words);
    }
}

#[track_caller]
pub(crate) fn assert_says(message: &str, words: &[&str]) {
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}

#[derive(Debug, Default)]
pub(crate) struct Loaded {
    pub(crate) columns: Vec<Column>,
    pub(crate) values: Vec<Row>,
    pub(crate) records: Vec<Record>,
    pub(crate) bad: Vec<BadRow>,
    pub(crate) absent: Vec<String>,
    pub(crate) warnings: Vec<String>,
    pub(crate) chunks: usize,
}

impl Loaded {
    pub(crate) fn rows(&self) -> Vec<String> {
        self.values
            .iter()
            .map(|row| row.iter().map(ToString::to_string).collect::<Vec<_>>().join("|"))
            .collect()
    }

    pub(crate) fn types(&self) -> String {
        self.columns
            .iter()
            .map(|column| format!("{} {}", column.name, column.ty))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

pub(crate) fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn zstd(content: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(content.as_ref(), 1).unwrap()
}

pub(crate) fn parquet_bytes(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// A Parquet file whose one column, `v`, is `array`.
pub(crate) fn parquet(array: impl Array + 'static) -> Sample {
    let batch = RecordBatch::try_from_iter_with_nullable([("v", Arc::new(array) as _, true)]);
    file("in.parquet", parquet_bytes(&batch.unwrap()))
}
