//! Settings, and the load arguments that set them.

use crate::base::error::Result;

pub struct Setting {
    /// The name on Redis 8. Other servers put `bf.` before it, in place of any `bf-`.
    pub name: &'static str,
    /// Its short name as a load argument.
    pub argument: &'static str,
    pub show: fn() -> String,
    pub set: fn(&[u8]) -> Result<()>,
}

/// A name without what varies between its spellings.
fn bare(name: &str) -> String {
    let name = name.to_ascii_lowercase().replace(['_', '.'], "-");
    name.strip_prefix("bf-").unwrap_or(&name).into()
}

/// Applies pairs such as `ERROR_RATE 0.001` or `bf-error-rate 0.001`, in any case.
pub fn apply_load_arguments<'a>(
    settings: &[&Setting],
    mut words: impl Iterator<Item = &'a [u8]>,
) -> Result<(), String> {
    while let Some(word) = words.next() {
        let shown = word.escape_ascii().to_string();
        let named = |setting: &&&Setting| [setting.name, setting.argument].map(bare).contains(&bare(&shown));
        let Some(setting) = settings.iter().find(named) else {
            let known: Vec<_> = settings.iter().map(|setting| setting.argument).collect();
            return Err(format!(
                "unknown load argument \"{shown}\"; the known ones are {}",
                known.join(", ")
            ));
        };
        let value = words.next().ok_or_else(|| format!("the load argument {shown} has no value"))?;
        (setting.set)(value).map_err(|error| {
            format!("bad load argument {shown} \"{}\": {}", value.escape_ascii(), error.reason())
        })?;
    }
    Ok(())
}
