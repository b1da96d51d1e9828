//! Plugins: one declaration each, collected from every crate that is linked in.

use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::{
    Error, Result, Strategy, error::quoted, sink::SinkConfig, source::SourceConfig, spec::schema_generator,
};

pub(crate) type Decoded<T> = Result<T, serde_path_to_error::Error<serde_json::Error>>;

/// What users are told about a plugin.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct About {
    /// Its name, as `type:` takes it.
    pub name: &'static str,
    /// What it does, in one line.
    pub summary: &'static str,
    /// Its options as users would write them, in YAML.
    pub example: &'static str,
    schema: fn(&mut SchemaGenerator) -> Schema,
}

impl About {
    /// The JSON Schema of its options, with nothing left to look up.
    pub fn options(&self) -> Json {
        (self.schema)(&mut schema_generator()).to_value()
    }
}

/// Makes a [`Strategy`] available under a name. Declare it with [`inventory::submit!`].
#[derive(Debug)]
pub struct StrategyPlugin {
    about: About,
    pub(crate) build: fn(&Json) -> Decoded<Arc<dyn Strategy>>,
    gives_way: bool,
}

impl StrategyPlugin {
    /// The strategy `S`, whose fields are its options.
    pub const fn new<S: Strategy + DeserializeOwned + JsonSchema>(
        name: &'static str,
        summary: &'static str,
        example: &'static str,
    ) -> Self {
        Self {
            about: About { name, summary, example, schema: S::json_schema },
            build: |options| Ok(Arc::new(serde_path_to_error::deserialize::<_, S>(options)?)),
            gives_way: false,
        }
    }

    /// Lets another plugin of the same name take this one's place, so that a crate can add a strategy
    /// without breaking those who already have their own.
    #[must_use]
    pub const fn giving_way(self) -> Self {
        Self { gives_way: true, ..self }
    }

    /// What users are told about it.
    pub fn about(&self) -> &About {
        &self.about
    }

    /// Every registered strategy, by name. Two of one name are an error, unless one
    /// [gives way](Self::giving_way).
    pub fn all() -> Result<Vec<&'static Self>> {
        by_name("strategies", inventory::iter::<Self>().filter(|plugin| !plugin.is_replaced()), Self::about)
    }

    fn is_replaced(&self) -> bool {
        self.gives_way
            && inventory::iter::<Self>().any(|other| !other.gives_way && other.about.name == self.about.name)
    }
}

/// Makes a [`SourceConfig`] available under a name. Declare it with [`inventory::submit!`].
#[derive(Debug)]
pub struct SourcePlugin {
    about: About,
    pub(crate) build: fn(&Json) -> Decoded<Arc<dyn SourceConfig>>,
}

impl SourcePlugin {
    /// The source `C`, whose fields are its options.
    pub const fn new<C: SourceConfig + DeserializeOwned + JsonSchema>(
        name: &'static str,
        summary: &'static str,
        example: &'static str,
    ) -> Self {
        Self {
            about: About { name, summary, example, schema: C::json_schema },
            build: |options| Ok(Arc::new(serde_path_to_error::deserialize::<_, C>(options)?)),
        }
    }

    /// What users are told about it.
    pub fn about(&self) -> &About {
        &self.about
    }

    /// Every registered source, by name. Two of one name are an error.
    pub fn all() -> Result<Vec<&'static Self>> {
        by_name("sources", inventory::iter::<Self>, Self::about)
    }
}

/// Makes a [`Sink`](crate::sink::Sink) available under a name. Declare it with [`inventory::submit!`].
#[derive(Debug)]
pub struct SinkPlugin {
    about: About,
    pub(crate) build: fn(&Json) -> Decoded<Arc<dyn SinkConfig>>,
    pub(crate) from_url: fn(&str) -> Result<Arc<dyn SinkConfig>>,
}

impl SinkPlugin {
    /// The sink that `C` opens. Its URLs start with `name` and a colon.
    pub const fn new<C: SinkConfig + DeserializeOwned + JsonSchema>(
        name: &'static str,
        summary: &'static str,
        example: &'static str,
    ) -> Self {
        Self {
            about: About { name, summary, example, schema: C::json_schema },
            build: |options| Ok(Arc::new(serde_path_to_error::deserialize::<_, C>(options)?)),
            from_url: |url| Ok(Arc::new(C::from_url(url)?)),
        }
    }

    /// What users are told about it.
    pub fn about(&self) -> &About {
        &self.about
    }

    /// Every registered sink, by name. Two of one name are an error.
    pub fn all() -> Result<Vec<&'static Self>> {
        by_name("sinks", inventory::iter::<Self>, Self::about)
    }
}

inventory::collect!(StrategyPlugin);
inventory::collect!(SourcePlugin);
inventory::collect!(SinkPlugin);

fn by_name<'a, P>(
    kind: &str,
    plugins: impl IntoIterator<Item = &'a P>,
    about: fn(&P) -> &About,
) -> Result<Vec<&'a P>> {
    let mut plugins: Vec<_> = plugins.into_iter().collect();
    plugins.sort_by_key(|plugin| about(plugin).name);
    match plugins.windows(2).find(|pair| about(pair[0]).name == about(pair[1]).name) {
        Some(pair) => Err(Error::usage(format!("two {kind} are named {}", quoted(about(pair[0]).name)))
            .with_hint("rename one, or link only one of the crates that register them")),
        None => Ok(plugins),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_plugins_of_one_name_are_an_error() {
        let named = |name| About { name, summary: "", example: "", schema: <()>::json_schema };
        let plugins = ["scd2", "upsert", "scd2"].map(named);
        let error = by_name("strategies", &plugins, |about| about).unwrap_err();
        assert_eq!(error.message(), "two strategies are named `scd2`");
        assert_eq!(by_name("strategies", &plugins[..2], |about| about).unwrap().len(), 2);
    }
}
