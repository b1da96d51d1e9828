//! Footers that old or odd writers got wrong in known ways, and that other readers put up with.

use parquet::{
    errors::ParquetError,
    file::metadata::{ColumnChunkMetaData, FileMetaData, ParquetMetaData, RowGroupMetaData},
};

use super::thrift::{LIST, STRUCT, Thrift};

/// The field numbers on the way to a column's metadata: `row_groups`, `columns` and `meta_data`.
const TO_COLUMN: [i64; 3] = [4, 1, 3];
/// The last field there that reading needs, `dictionary_page_offset`.
const LAST_NEEDED: i64 = 11;
/// A dictionary page's header is never longer.
const LONGEST_HEADER: i64 = 100;

/// `footer` without the statistics and whatever else follows in each column's metadata. Dremio put fields of its
/// own there, under numbers that the format has since given to others.
pub(super) fn without_extras(footer: &[u8]) -> Option<Vec<u8>> {
    let mut kept = Vec::with_capacity(footer.len());
    copy_struct(&mut Thrift(footer), &TO_COLUMN, &mut kept).map(|()| kept)
}

/// Copies a struct, from which the fields in `way` lead to a column's metadata.
fn copy_struct(thrift: &mut Thrift, way: &[i64], out: &mut Vec<u8>) -> Option<()> {
    let (mut id, mut is_past_needed) = (0, false);
    loop {
        let start = thrift.0;
        let Some(ty) = thrift.field(&mut id)? else {
            out.push(0);
            return Some(());
        };
        let inner_structs = match ty {
            STRUCT if way.first() == Some(&id) => 1,
            LIST if way.first() == Some(&id) => thrift.list()?.0,
            _ => thrift.skip(ty, 0).map(|()| 0)?,
        };
        is_past_needed |= way.is_empty() && id > LAST_NEEDED;
        if !is_past_needed {
            out.extend(&start[..start.len() - thrift.0.len()]);
        }
        (0..inner_structs).try_for_each(|_| copy_struct(thrift, &way[1..], out))?;
    }
}

/// `footer`, which starts at the offset `data_end`, with the counts and offsets that its pages really have.
pub(super) fn mended(footer: ParquetMetaData, data_end: i64) -> Result<ParquetMetaData, ParquetError> {
    let file = footer.file_metadata();
    let mut starts = Vec::new();
    if forgets_dictionary_header(file.created_by()) {
        starts.extend(
            footer.row_groups().iter().flat_map(RowGroupMetaData::columns).map(start_of).chain([data_end]),
        );
        starts.sort_unstable();
    }
    let groups = footer.row_groups().iter().map(|group| {
        let columns = group.columns().iter().map(|column| mended_column(column, &starts));
        group.clone().into_builder().set_column_metadata(columns.collect::<Result<_, _>>()?).build()
    });
    // Some writers leave the file's own count at 0, and the library reads no more rows at once than that.
    let rows = footer.row_groups().iter().map(RowGroupMetaData::num_rows).fold(0, i64::saturating_add);
    let file = FileMetaData::new(
        file.version(),
        rows,
        file.created_by().map(String::from),
        None,
        file.schema_descr_ptr(),
        None,
    );
    Ok(ParquetMetaData::new(file, groups.collect::<Result<_, _>>()?))
}

/// Before 1.2.9, parquet-mr left the header of the dictionary page out of a column's size.
fn forgets_dictionary_header(writer: Option<&str>) -> bool {
    let Some(rest) = writer.and_then(|writer| writer.strip_prefix("parquet-mr")) else { return false };
    let numbers = rest
        .trim_start_matches(" version ")
        .split(['.', ' ', '-'])
        .map_while(|part| part.parse::<u32>().ok());
    numbers.lt([1, 2, 9])
}

/// `starts` are the offsets at which something begins, if the column's size may be too small.
fn mended_column(column: &ColumnChunkMetaData, starts: &[i64]) -> Result<ColumnChunkMetaData, ParquetError> {
    let (start, size) = (start_of(column), column.compressed_size());
    let to_next =
        starts.get(starts.partition_point(|&other| other <= start)).map(|next| next.saturating_sub(start));
    let size =
        to_next.filter(|&length| (0..=LONGEST_HEADER).contains(&length.saturating_sub(size))).unwrap_or(size);
    column
        .clone()
        .into_builder()
        .set_dictionary_page_offset(dictionary_offset(column))
        .set_total_compressed_size(size)
        .build()
}

fn start_of(column: &ColumnChunkMetaData) -> i64 {
    dictionary_offset(column).unwrap_or(column.data_page_offset())
}

/// Some writers say 0 for a dictionary that they do not have.
fn dictionary_offset(column: &ColumnChunkMetaData) -> Option<i64> {
    column.dictionary_page_offset().filter(|&offset| offset > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_follows_the_needed_fields_of_a_column_is_left_out() {
        // Field 4, a list of one struct; its field 1, the same; its field 3, a struct; and there field 9.
        let start = [0x49, 0x1c, 0x19, 0x1c, 0x3c, 0x96, 0x08];
        // Field 15, a list of one empty struct.
        let extra = [0x69, 0x1c, 0];
        // The ends of two structs, the row group's field 3, and two more ends.
        let end = [0, 0, 0x26, 0x04, 0, 0];
        assert_eq!(
            without_extras(&[&start[..], &extra, &end].concat()).unwrap(),
            [&start[..], &end].concat()
        );
    }
}
