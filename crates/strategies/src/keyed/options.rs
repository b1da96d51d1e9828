//! The options that the keyed strategies share, and what they demand of a batch.

use std::time::Duration;

use mergeline_core::{
    Error, Intake, Result, quoted,
    spec::{NameList, TargetSpec},
};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use crate::deletes::DeleteOptions;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct KeyedOptions {
    /// The column whose highest value wins, or a list of them that is compared from the left. Ties go to the
    /// later batch, then the later row.
    order_by: Option<NameList>,
    #[serde(flatten)]
    pub(super) deletes: DeleteOptions,
    /// Lets `compact` forget deletes that were committed this long ago, such as `30d`. By default never.
    #[serde(deserialize_with = "duration")]
    #[schemars(with = "Option<String>")]
    pub(super) forget_deletes_after: Option<Duration>,
    /// Promises that a key never moves to another partition. Every row must then carry its partition.
    pub(super) stable_partitions: bool,
    /// A NULL or absent column keeps the value that the row has.
    pub(super) partial_updates: bool,
}

impl KeyedOptions {
    pub(crate) fn intake(&self, target: &TargetSpec, home: String) -> Result<Intake> {
        let mut intake = self.deletes.intake(home);
        if let Some(NameList(names)) = &self.order_by {
            let (first, rest) =
                names.split_first().ok_or_else(|| Error::usage("`order_by` names no column"))?;
            (intake.order_by, intake.then_by) = (Some(first.clone()), rest.to_vec());
        }
        intake.sparse = self.partial_updates;
        if self.stable_partitions {
            let Some(partition_by) = &target.partition_by else {
                return Err(Error::usage("`stable_partitions` needs `target.partition_by`")
                    .with_hint("remove `stable_partitions`, or name the column that divides the table"));
            };
            intake.required.push(partition_by.field.clone());
        }
        Ok(intake)
    }
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let Some(text) = Option::<String>::deserialize(deserializer)? else { return Ok(None) };
    match humantime::parse_duration(&text) {
        Ok(duration) => Ok(Some(duration)),
        Err(_) => {
            Err(de::Error::custom(format!("{} is not a length of time such as 30d or 12h", quoted(&text))))
        }
    }
}
