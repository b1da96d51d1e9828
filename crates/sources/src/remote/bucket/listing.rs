//! Which objects a location names. A listing that fails anywhere fails as a whole, so no object is passed over.

use std::sync::Arc;

use glob::Pattern;
use mergeline_core::{Error, Result};
use object_store::{
    ObjectMeta, ObjectStoreExt,
    client::HttpError,
    list::{PaginatedListOptions, PaginatedListResult},
    path::Path,
};

use super::{
    client::{Bucket, request_error, status},
    location::Location,
    object::Object,
};
use crate::{
    input::{Input, format_of},
    locate::is_glob,
    remote::network::{causes, pause},
};

/// How often a page that breaks off is asked for again. The library repeats only what fails before that.
const RETRIES: u32 = 5;

/// The objects at `location`, in name order.
pub(in crate::remote) async fn find(
    opening: impl Future<Output = Result<Bucket>>,
    location: Location,
    may_be_empty: bool,
) -> Result<Vec<Input>> {
    let bucket = Arc::new(opening.await?);
    let found = match is_glob(&location.pattern) {
        true => matching(&bucket, &location).await?,
        false => Vec::from_iter(named(&bucket, &location).await?),
    };
    if found.is_empty() && !may_be_empty {
        return Err(Error::refused(format!("no file matches {location}")));
    }
    Ok(found.into_iter().map(|listed| Input::of_object(Object::new(bucket.clone(), listed))).collect())
}

async fn matching(bucket: &Bucket, location: &Location) -> Result<Vec<ObjectMeta>> {
    let delimiter = (!location.goes_deeper()).then_some("/".into());
    let (mut found, mut options) = (Vec::new(), PaginatedListOptions { delimiter, ..Default::default() });
    loop {
        let page = page(bucket, location.prefix(), &options).await?;
        // The marker of a folder is listed without its slash, and only its size tells it from a file.
        for object in page.result.objects.into_iter().filter(|object| object.size > 0) {
            if object.location.as_ref() == location.pattern {
                return Ok(vec![object]);
            }
            found.extend(location.matches(object.location.as_ref()).then_some(object));
        }
        options.page_token = page.page_token.filter(|token| !token.is_empty());
        if options.page_token.is_none() {
            found.sort_by(|a, b| a.location.parts().cmp(b.location.parts()));
            return Ok(found);
        }
    }
}

/// The object with just that key. Finding it takes no right to list the bucket.
async fn named(bucket: &Bucket, location: &Location) -> Result<Option<ObjectMeta>> {
    let key = location.pattern.as_str();
    if !key.is_empty() && !key.ends_with('/') {
        match bucket.reader.head(&Path::parse(key).map_err(Error::from_cause)?).await {
            Ok(object) => return Ok(Some(object)),
            Err(error) if status(&error) == Some(404) => {}
            Err(error) => return Err(bucket.failure("read", key, &error)),
        }
    }
    // This also tells a missing bucket from a missing object.
    let folder = if key.is_empty() || key.ends_with('/') { key.to_owned() } else { format!("{key}/") };
    let inside = page(bucket, &folder, &PaginatedListOptions::default()).await?.result.objects;
    if inside.is_empty() && folder != key {
        return Ok(None);
    }
    let glob = format!("{}/{}{}", bucket.url, Pattern::escape(&folder), glob_for(&inside, &folder));
    Err(Error::refused(format!("no file matches {location}"))
        .with_hint(format!("it is a folder: name its files, as in {glob:?}")))
}

/// A glob that matches, from `folder`, the first of its `objects` that has a format's extension.
fn glob_for(objects: &[ObjectMeta], folder: &str) -> String {
    let mut keys = objects.iter().filter(|object| object.size > 0).map(|object| object.location.as_ref());
    let glob = keys.find_map(|key| {
        let (_, extension) = format_of(key)?;
        Some(format!("{}*.{extension}", "*/".repeat(key.strip_prefix(folder)?.matches('/').count())))
    });
    glob.unwrap_or_else(|| "**".into())
}

async fn page(bucket: &Bucket, prefix: &str, options: &PaginatedListOptions) -> Result<PaginatedListResult> {
    let mut failures = 0;
    loop {
        match bucket.lister.list_paginated(Some(prefix), options.clone()).await {
            Err(error) if failures < RETRIES && broke_off(&error) => pause(failures).await,
            result => return result.map_err(|error| bucket.failure("list", prefix, &error)),
        }
        failures += 1;
    }
}

fn broke_off(error: &object_store::Error) -> bool {
    request_error(error).is_none() && causes(error).any(|cause| cause.is::<HttpError>())
}
