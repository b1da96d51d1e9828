//! Files in buckets and behind URLs.
