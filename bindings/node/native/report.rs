//! A report that has been checked.

use napi::Result;
use napi_derive::napi;
use serde_json::Value;
use subgrant::json;

use crate::action::with_action;
use crate::convert::Data;

#[napi]
pub struct Report {
    pub(crate) report: subgrant::Report<Value>,
}

#[napi]
impl Report {
    #[napi]
    pub fn describe(&self) -> Data {
        Data::of(&self.report)
    }

    #[napi]
    pub fn confirm(&self, action: String, result: Option<String>) -> Result<Data> {
        with_action(&action, |action| {
            let result = result.as_deref().map(json::parse).transpose()?;
            Ok(Data::of(self.report.confirm(action, result.as_ref())?))
        })
    }
}
