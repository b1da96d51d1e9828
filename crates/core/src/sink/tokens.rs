//! Credentials that a sink lends to a source, so that the user gives them once.

use std::fmt::Debug;

use async_trait::async_trait;

use crate::Result;

/// Gives OAuth access tokens. Neither its errors nor its [`Debug`] form may hold a secret.
#[async_trait]
pub trait AccessTokens: Debug + Send + Sync {
    /// A token that is valid now. It is asked before every request, so it should cache.
    async fn token(&self) -> Result<String>;
}
