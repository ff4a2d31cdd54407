//! Prompt files, their templates, and skills.

mod file;
mod helpers;
mod skill;
mod skill_files;
mod template;
mod template_limits;

#[cfg(feature = "bridge")]
pub(crate) use file::with_system_prompts;
pub use file::{Prompt, load_prompt, load_prompts, load_system_prompts};
pub use skill::{Skill, SkillMetadata, load_skill};
pub(crate) use template::render;
