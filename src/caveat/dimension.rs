//! The ways in which a grant can be limited, and how each limit reads to a person.

use std::fmt;

use super::Caveats;
use crate::text::printable;

words! {
    /// One way in which a grant can be limited.
    Dimension {
        /// What may be done.
        Scope = "scope",
        /// How risky an action may be.
        Tier = "tier",
        /// When the token starts to work.
        Start = "start",
        /// When it stops.
        Expiry = "expiry",
        /// Which verifiers accept it.
        Audience = "audience",
        /// Which directories it reaches.
        Workspace = "workspace",
        /// Which directories it never reaches.
        Exclude = "exclude",
        /// How sensitive the data may be.
        Classification = "classification",
        /// What arguments may hold.
        Argument = "argument",
        /// How many more delegations may follow.
        Depth = "depth",
        /// How many calls may be made.
        Steps = "steps",
        /// How much they may cost.
        Budget = "budget",
        /// How often they may be made.
        Rate = "rate",
        /// What the subject must approve.
        Approval = "approval",
        /// Whether calls need a proof.
        Bound = "bound",
        /// What the application checks itself.
        Custom = "custom",
    }
}

impl Caveats {
    /// The limit in one dimension, safe to print; none if it is open.
    pub fn limit(&self, dimension: Dimension) -> Option<String> {
        let set =
            |names: &Option<Vec<String>>| Some(join(names.as_ref()?).unwrap_or("(none)".into()));
        match dimension {
            Dimension::Scope => set(&self.scopes),
            Dimension::Tier => join(self.tier),
            Dimension::Start => join(self.not_before),
            Dimension::Expiry => join(self.expires),
            Dimension::Audience => set(&self.audience),
            Dimension::Workspace => set(&self.workspace),
            Dimension::Exclude => join(&self.exclude),
            Dimension::Classification => {
                join(self.classes.iter().map(|(name, cap)| format!("{name}={cap}")))
            }
            Dimension::Argument => join(&self.args),
            Dimension::Depth => join(self.max_depth),
            Dimension::Steps => join(self.steps),
            Dimension::Budget => join(self.budget),
            Dimension::Rate => join(self.rate),
            Dimension::Approval => {
                let tier = self.escalate_at.map(|tier| format!("tier {tier} and above"));
                join(tier.iter().chain(&self.approve))
            }
            Dimension::Bound => join(self.bound.then_some("yes")),
            Dimension::Custom => join(&self.custom),
        }
    }

    /// Every limit that is set, safe to print.
    pub fn limits(&self) -> impl Iterator<Item = (Dimension, String)> {
        Dimension::ALL.iter().filter_map(|&dimension| Some((dimension, self.limit(dimension)?)))
    }
}

/// One line for each limit.
impl fmt::Display for Caveats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> =
            self.limits().map(|(dimension, limit)| format!("{dimension}: {limit}")).collect();
        f.write_str(&lines.join("\n"))
    }
}

fn join(items: impl IntoIterator<Item: ToString>) -> Option<String> {
    let items: Vec<String> = items.into_iter().map(|item| printable(&item.to_string())).collect();
    (!items.is_empty()).then(|| items.join(", "))
}
