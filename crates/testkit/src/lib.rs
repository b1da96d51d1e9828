//! The conformance suite for Mergeline strategies and sinks.
