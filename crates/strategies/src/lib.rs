//! Mergeline's built-in load strategies.
