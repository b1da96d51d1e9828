//! Parquet, with the types that other tools write.

use std::sync::Arc;

use arrow_array::{
    builder::{Int32Builder, MapBuilder, StringBuilder},
    types::{Int8Type, Int16Type},
    *,
};
use arrow_buffer::i256;
use mergeline_core::source::Record;
use parquet::{
    arrow::ArrowWriter,
    basic::{BrotliLevel, Compression},
    data_type::{ByteArrayType, DataType, FixedLenByteArrayType, Int96, Int96Type},
    file::{
        metadata::{
            ColumnChunkMetaData, ColumnChunkMetaDataBuilder, ParquetMetaData, ParquetMetaDataReader,
            ParquetMetaDataWriter,
        },
        properties::{EnabledStatistics, WriterProperties},
        writer::SerializedFileWriter,
    },
    schema::parser::parse_message_type,
};

use crate::support::{Sample, csv, file, parquet, parquet_bytes};

/// A file with one column that Arrow cannot write.
fn physical<T: DataType>(column: &str, values: &[T::T]) -> Sample {
    let schema = Arc::new(parse_message_type(&format!("message m {{ required {column}; }}")).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    file("in.parquet", writer.into_inner().unwrap())
}

fn int96(julian_day: u32, nanos: u64) -> Sample {
    physical::<Int96Type>("int96 v", &[Int96::from(vec![nanos as u32, (nanos >> 32) as u32, julian_day])])
}

fn decimal(unscaled: i128, scale: i8) -> Sample {
    parquet(Decimal128Array::from(vec![unscaled]).with_precision_and_scale(38, scale).unwrap())
}

#[test]
fn each_parquet_type_has_a_column_type() {
    let mut map = MapBuilder::new(None, Int32Builder::new(), StringBuilder::new());
    map.keys().append_value(1);
    map.values().append_value("a\"");
    map.append(true).unwrap();
    let list = LargeListArray::from_iter_primitive::<Int16Type, _, _>([Some([Some(1), None])]);
    let wide =
        Decimal256Array::from(vec![i256::from(-15 * 10_i128.pow(36))]).with_precision_and_scale(76, 38);
    for (sample, ty, value) in [
        (parquet(Int8Array::from(vec![-128])), "int64", "-128"),
        (parquet(UInt32Array::from(vec![u32::MAX])), "int64", "4294967295"),
        (parquet(UInt64Array::from(vec![u64::MAX])), "numeric", "18446744073709551615"),
        (parquet(Float32Array::from(vec![0.1])), "float64", "0.1"),
        (decimal(-1250, 2), "numeric", "-12.5"),
        (decimal(1, 18), "numeric(38,18)", "0.000000000000000001"),
        (parquet(wide.unwrap()), "numeric", "-0.15"),
        (parquet(DictionaryArray::<Int8Type>::from_iter(["007"])), "string", "007"),
        (parquet(LargeStringArray::from(vec![""])), "string", ""),
        (parquet(StringViewArray::from(vec!["2025-03-01"])), "string", "2025-03-01"),
        (parquet(Time32MillisecondArray::from(vec![1])), "time", "00:00:00.001"),
        (parquet(Time64NanosecondArray::from(vec![1_000])), "time", "00:00:00.000001"),
        (parquet(TimestampNanosecondArray::from(vec![-1_000])), "timestamp", "1969-12-31T23:59:59.999999Z"),
        (
            parquet(TimestampMillisecondArray::from(vec![0]).with_timezone("+09:00")),
            "timestamp",
            "1970-01-01T00:00:00Z",
        ),
        (int96(5_373_484, 86_399_999_999_000), "timestamp", "9999-12-31T23:59:59.999999Z"),
        (parquet(NullArray::new(1)), "string", "NULL"),
        (parquet(list), "array<int64>", "[1,null]"),
        (parquet(map.finish()), "json", r#"{"1":"a\""}"#),
        (physical::<ByteArrayType>("binary v (JSON)", &["[1.50]".into()]), "json", "[1.50]"),
        (
            physical::<FixedLenByteArrayType>("fixed_len_byte_array(16) v (UUID)", &[vec![0xab; 16].into()]),
            "string",
            "abababab-abab-abab-abab-abababababab",
        ),
    ] {
        assert_eq!((sample.load().types(), sample.rows()), (format!("v {ty}"), vec![value.to_owned()]));
    }
}

#[test]
fn values_are_read_as_the_known_type_where_nothing_is_lost() {
    for (sample, ty, value) in [
        (parquet(Float64Array::from(vec![12.0])), "int64", "12"),
        (parquet(Float64Array::from(vec![0.1])), "numeric", "0.1"),
        (parquet(StringArray::from(vec!["2025/3/1"])), "date", "2025-03-01"),
        (parquet(TimestampNanosecondArray::from(vec![0])), "date", "1970-01-01"),
        (parquet(BinaryArray::from_vec(vec!["お茶".as_bytes()])), "string", "お茶"),
        (parquet(Date32Array::from(vec![1])).option("date_format", "%Y-%d-%m"), "string", "1970-01-02"),
        (
            parquet(TimestampMicrosecondArray::from(vec![0])).option("timezone", "Asia/Tokyo"),
            "timestamp",
            "1969-12-31T15:00:00Z",
        ),
        (int96(2_440_588, 0).option("timezone", "Asia/Tokyo"), "timestamp", "1970-01-01T00:00:00Z"),
    ] {
        assert_eq!(sample.typed(&format!("v {ty}")).rows(), [value]);
    }
}

#[test]
fn values_that_would_change_are_bad_rows() {
    for (sample, ty, cause) in [
        (parquet(TimestampNanosecondArray::from(vec![1])), "timestamp", "microseconds"),
        (int96(2_440_588, 1), "timestamp", "microseconds"),
        (parquet(TimestampMillisecondArray::from(vec![i64::MAX])), "timestamp", "years 1 to 9999"),
        (parquet(Date32Array::from(vec![3_000_000])), "date", "years 1 to 9999"),
        (parquet(Time32MillisecondArray::from(vec![-1])), "time", "-00:00:00.001"),
        (decimal(1, 10), "numeric", "0.0000000001"),
        (decimal(10_i128.pow(29), 0), "numeric", "29 digits"),
        (parquet(UInt64Array::from(vec![u64::MAX])), "int64", "range"),
        (parquet(Int64Array::from(vec![(1 << 53) + 1])), "float64", "lose digits"),
        (parquet(Int64Array::from(vec![1234])), "bytes", "not bytes"),
        (parquet(BinaryArray::from_vec(vec![b"\xff"])), "string", "not UTF-8"),
    ] {
        sample.typed(&format!("v {ty}")).has_bad_row(1, &[cause]);
    }
}

#[test]
fn a_record_is_its_number_and_its_json() {
    let ids = Arc::new(Float64Array::from_iter_values((0..40_000).map(f64::from).chain([0.5]))) as ArrayRef;
    let days = Arc::new(Date32Array::from(vec![0; 40_001])) as ArrayRef;
    let bytes = parquet_bytes(&RecordBatch::try_from_iter([("ID", ids), ("day", days)]).unwrap());
    let loaded = file("in.parquet", bytes).typed("id int64, other bool").load();
    assert_eq!(loaded.bad[0].record, Record::new(40_001, r#"{"ID":0.5,"day":"1970-01-01"}"#));
    assert_eq!((loaded.values.len(), loaded.absent), (40_000, vec!["other".to_owned()]));
}

#[test]
fn what_is_not_a_whole_parquet_file_is_refused() {
    let ids = Arc::new(Int64Array::from(vec![1])) as ArrayRef;
    let bytes = parquet_bytes(&RecordBatch::try_from_iter([("id", ids.clone())]).unwrap());
    file("in.parquet", &bytes[..bytes.len() - 1]).is_refused(&["in.parquet", "cut short"]);
    file("in.parquet", "").is_refused(&["in.parquet", "cut short"]);
    csv(&bytes).is_refused(&["format: parquet"]);
    let twice = RecordBatch::try_from_iter([("id", ids.clone()), ("ID", ids)]).unwrap();
    file("in.parquet", parquet_bytes(&twice)).is_refused(&["`ID` twice"]);
    parquet(IntervalYearMonthArray::from(vec![1])).is_refused(&["`v`", "intervals"]);
}

/// The file `bytes` with the footer that `change` makes of its own.
fn with_footer(bytes: Vec<u8>, change: impl FnOnce(ParquetMetaData) -> ParquetMetaData) -> Vec<u8> {
    let footer = ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(bytes.clone())).unwrap();
    let length = u32::from_le_bytes(*bytes[bytes.len() - 8..].first_chunk().unwrap()) as usize;
    let mut changed = bytes[..bytes.len() - 8 - length].to_vec();
    ParquetMetaDataWriter::new(&mut changed, &change(footer)).finish().unwrap();
    changed
}

#[test]
fn the_known_mistakes_of_old_writers_are_put_up_with() {
    let written = |writer: &str, has_dictionary| {
        let properties = WriterProperties::builder()
            .set_created_by(writer.into())
            .set_compression(Compression::BROTLI(BrotliLevel::default()))
            .set_dictionary_enabled(has_dictionary)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true);
        let batch =
            RecordBatch::try_from_iter([("v", Arc::new(Int64Array::from(vec![1, 2])) as ArrayRef)]).unwrap();
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
        writer.write(&batch).unwrap();
        writer.into_inner().unwrap()
    };
    let with_column = |bytes, change: fn(ColumnChunkMetaData) -> ColumnChunkMetaDataBuilder| {
        with_footer(bytes, |footer| {
            let column = change(footer.row_group(0).column(0).clone()).build().unwrap();
            let group = footer.row_group(0).clone().into_builder().set_column_metadata(vec![column]).build();
            footer.into_builder().set_row_groups(vec![group.unwrap()]).build()
        })
    };
    let too_short = with_column(written("parquet-mr version 1.2.8", true), |column| {
        let size = column.compressed_size() - 13;
        column.into_builder().set_total_compressed_size(size)
    });
    let dictionary_at_zero = with_column(written("other", false), |column| {
        column.into_builder().set_dictionary_page_offset(Some(0))
    });
    for bytes in [too_short, dictionary_at_zero] {
        assert_eq!(file("in.parquet", bytes).rows(), ["1", "2"]);
    }
}
