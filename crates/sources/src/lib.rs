//! CSV, JSON Lines and Parquet files as Mergeline batches.
