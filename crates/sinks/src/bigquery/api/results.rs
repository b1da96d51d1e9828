//! Reading a query's rows, page by page, so that only one page is in memory.

use futures_util::{StreamExt, stream};
use mergeline_core::{
    Error, Result,
    data::{Column, ColumnType, Row, Value},
    quoted,
    sink::Rows,
};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value as Json;

use super::Api;
use crate::bigquery::schema::Schema;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    job_complete: Option<bool>,
    schema: Option<Schema>,
    rows: Option<Vec<Json>>,
    page_token: Option<String>,
}

impl Api {
    /// Runs the query `sql`.
    pub(in crate::bigquery) async fn select(&self, step: &str, sql: String) -> Result<Rows> {
        let job = self.query_job(step, sql);
        self.run(&job).await?;
        self.rows(&job.id).await
    }

    /// The rows of the job `id`, which has succeeded. Those of a script are its last statement's.
    pub(in crate::bigquery) async fn rows(&self, id: &str) -> Result<Rows> {
        let mut first = self.page(id, None).await?;
        let columns = first.schema.take().unwrap_or_default().columns();
        let (api, id, types) = (self.clone(), id.to_owned(), columns.clone());
        let rest = stream::try_unfold(first.page_token.take(), move |token| {
            let (api, id) = (api.clone(), id.clone());
            async move {
                let Some(token) = token.filter(|token| !token.is_empty()) else { return Ok(None) };
                let mut page = api.page(&id, Some(&token)).await?;
                let next = page.page_token.take();
                Ok(Some((page, next)))
            }
        });
        let pages = stream::iter([Ok(first)]).chain(rest);
        Ok(Rows::new(columns, pages.map(move |page: Result<Page>| rows_of(page?, &types))))
    }

    async fn page(&self, id: &str, token: Option<&str>) -> Result<Page> {
        let path = ["projects", &self.config.project, "queries", id];
        // By default a timestamp comes as a float, which loses microseconds.
        let options = [("location", self.location.as_str()), ("formatOptions.useInt64Timestamp", "true")];
        let token = [("pageToken", token)];
        loop {
            self.stop_if_interrupted()?;
            // BigQuery holds this call for some seconds before it answers that there is nothing yet.
            let page: Page =
                self.fetch(|| self.request(Method::GET, &path).query(&options).query(&token)).await?;
            if page.job_complete != Some(false) {
                return Ok(page);
            }
        }
    }
}

fn rows_of(page: Page, columns: &[Column]) -> Result<Vec<Row>> {
    page.rows.iter().flatten().map(|json| row(json, columns)).collect()
}

/// Decodes `{"f": [{"v": …}, …]}`.
fn row(json: &Json, columns: &[Column]) -> Result<Row> {
    columns.iter().enumerate().map(|(at, column)| cell(&json["f"][at]["v"], column)).collect()
}

fn cell(json: &Json, column: &Column) -> Result<Value> {
    value(json, &column.ty).ok_or_else(|| {
        let (name, text) = (quoted(&column.name), quoted(json.to_string()));
        Error::fatal(format!("BigQuery sent {text} for the column {name}, which is no {}", column.ty))
    })
}

fn value(json: &Json, ty: &ColumnType) -> Option<Value> {
    match (json, ty) {
        (Json::Null, _) => Some(Value::Null),
        (Json::Array(items), ColumnType::Array(item)) => {
            items.iter().map(|cell| value(&cell["v"], item)).collect::<Option<_>>().map(Value::Array)
        }
        (Json::Object(_), ColumnType::Struct(fields)) => {
            let names = fields.iter().map(|field| field.name.clone());
            Some(Value::Struct(names.zip(row(json, fields).ok()?).collect()))
        }
        (Json::String(micros), ColumnType::Timestamp) => micros.parse().ok().map(Value::Timestamp),
        (Json::String(text), ColumnType::Float64) => text.parse().ok().map(Value::Float64),
        (Json::String(text), _) => Value::parse(text, ty),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn cells_keep_every_digit() {
        let ty = "struct<at timestamp, xs array<float64>, n numeric, b bytes, none date>".parse().unwrap();
        let cell = json!({"f": [
            {"v": "253402300799999999"}, {"v": [{"v": "1.5E300"}, {"v": "-Infinity"}]},
            {"v": "12345678901234567.123456789"}, {"v": ""}, {"v": null},
        ]});
        assert_eq!(
            value(&cell, &ty).unwrap().to_string(),
            r#"{"at":"9999-12-31T23:59:59.999999Z","xs":[1.5e+300,"-Infinity"],"n":"12345678901234567.123456789","b":"","none":null}"#
        );
        assert_eq!(value(&json!("1.7E9"), &ColumnType::Timestamp), None);
    }
}
