//! CSV, JSON Lines and Parquet files as Mergeline batches.
//!
//! A text file is decoded and cut into blocks of whole records. Several threads split blocks into cells
//! and convert those column by column, and the results are passed on in the file's order.

mod blocks;
mod cells;
mod convert;
mod csv;
mod files;
mod infer;
mod input;
mod jsonl;
mod limits;
mod locate;
mod misfit;
mod names;
mod notation;
mod options;
mod parallel;
mod parquet;
mod plugin;
mod rows;
mod survey;

pub use files::Files;
