//! Rules for the arguments that a log shows, where their values kept to a few or to a range.

use std::collections::BTreeMap;

use serde_json::Value;
use subgrant::ArgRule;

use crate::row::Facts;
use crate::wording::join;

const MOST_SCOPES: usize = 64;
const MOST_VALUES: usize = 8;
/// A token has room for about 6,000 bytes in all.
const LONGEST_VALUE: usize = 128;
const RULE_BYTES: usize = 2_000;

/// For each scope, the arguments that all of its calls logged.
#[derive(Default)]
pub(super) struct SeenArguments(BTreeMap<String, BTreeMap<String, Seen>>);

enum Seen {
    Values(Vec<Value>),
    Range(i64, i64),
}

impl SeenArguments {
    pub fn add(&mut self, action: &Facts<'_>) {
        if !self.0.contains_key(&*action.scope) && self.0.len() < MOST_SCOPES {
            let unseen = |name: &String| (name.clone(), Seen::Values(Vec::new()));
            self.0.insert(action.scope.to_owned(), action.arguments.keys().map(unseen).collect());
        }
        let Some(arguments) = self.0.get_mut(&*action.scope) else {
            return;
        };
        arguments.retain(|name, seen| match action.arguments.get(name) {
            Some(Value::Array(values)) => {
                !values.is_empty() && values.iter().all(|value| seen.admit(value).is_some())
            }
            value => value.and_then(|value| seen.admit(value)).is_some(),
        });
    }

    /// Whether one of [`Self::rules`] allows only values that were seen, and so is at least as
    /// strict as any rule that let them pass.
    pub fn is_listed(&self, rule: &ArgRule) -> bool {
        let seen = self.0.get(rule.scope()).and_then(|arguments| arguments.get(rule.argument()));
        matches!(seen, Some(Seen::Values(_)))
    }

    pub fn rules(&self) -> Vec<ArgRule> {
        let mut room = RULE_BYTES;
        let mut rules = Vec::new();
        for (scope, arguments) in self.0.iter().filter(|(scope, _)| !scope.contains('*')) {
            for (name, seen) in arguments {
                let text = match seen {
                    Seen::Values(values) => format!("{scope}:{name} in [{}]", join(values)),
                    Seen::Range(min, max) => format!("{scope}:{name} {min}..{max}"),
                };
                // A name with a space or a colon in it would read as another.
                let rule = (text.parse().ok())
                    .filter(|rule: &ArgRule| rule.scope() == scope && rule.argument() == name);
                if let Some((rule, left)) = rule.zip(room.checked_sub(text.len())) {
                    rules.push(rule);
                    room = left;
                }
            }
        }
        rules
    }
}

impl Seen {
    /// Widens to take in `value`; none if no rule of this size can.
    fn admit(&mut self, value: &Value) -> Option<()> {
        match self {
            Self::Range(min, max) => {
                let number = value.as_i64()?;
                (*min, *max) = (number.min(*min), number.max(*max));
            }
            Self::Values(values) if values.contains(value) => {}
            Self::Values(values) if values.len() < MOST_VALUES => {
                values.push(fits_a_rule(value).then(|| value.clone())?);
            }
            Self::Values(values) => {
                let mut range = Self::Range(value.as_i64()?, value.as_i64()?);
                values.iter().try_for_each(|value| range.admit(value))?;
                *self = range;
            }
        }
        Some(())
    }
}

fn fits_a_rule(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(_) => true,
        Value::Number(number) => !number.is_f64(),
        Value::String(text) => text.len() <= LONGEST_VALUE,
        Value::Array(_) | Value::Object(_) => false,
    }
}
