//! A report that has been checked.

use napi::Result;
use napi_derive::napi;
use serde_json::Value;

use crate::action::with_action;
use crate::convert::data;
use crate::frame::Frame;

#[napi]
pub struct Report {
    pub(crate) report: subgrant::Report<Value>,
}

#[napi]
impl Report {
    #[napi]
    pub fn describe(&self) -> String {
        data(&self.report)
    }

    #[napi]
    pub fn confirm(&self, action: &[u8], result: Option<&[u8]>) -> Result<String> {
        Ok(with_action(action, |_, action| {
            let result = result.map(|result| Frame(result).value()).transpose()?;
            Ok(data(self.report.confirm(action, result.as_ref())?))
        })?)
    }
}
