//! `[speech]`: the recogniser's models, language and vocabulary, and the voiceprint model.

use std::{env, path::Path};

use anyhow::Result;
use cos_engine::ports::hub::is_repository;
use cos_speech::{
    Language, WhisperConfig, WhisperModel,
    voiceprint::{DEFAULT_THRESHOLD, VoiceModel},
};
use serde::Deserialize;
use toml::Spanned;

use super::Config;

/// Each is short for `openai/whisper-…`, and so are the first four with `.en`.
const STANDARD_MODELS: [&str; 8] =
    ["tiny", "base", "small", "medium", "large", "large-v2", "large-v3", "large-v3-turbo"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Speech {
    model: Option<Spanned<String>>,
    provisional: Option<Spanned<String>>,
    polish: Option<Spanned<String>>,
    language: Option<Spanned<String>>,
    vocabulary: Vec<String>,
    voiceprints: Option<Spanned<String>>,
    voice_threshold: Option<Spanned<f32>>,
}

impl Config {
    pub fn whisper(&self) -> Result<WhisperConfig> {
        let keys = &self.keys.speech;
        let model = |key: &Option<Spanned<String>>| key.as_ref().map(|it| self.whisper_model(it)).transpose();
        let language = keys.language.as_ref().filter(|it| !it.get_ref().trim().eq_ignore_ascii_case("auto"));
        let language =
            language.map(|it| it.get_ref().parse().map_err(|error| self.source.fault(it.span(), error)));
        let terms = keys.vocabulary.iter().map(|term| term.trim().to_owned());
        Ok(WhisperConfig {
            model: model(&keys.model)?,
            provisional: model(&keys.provisional)?,
            polish: model(&keys.polish)?,
            language: language.transpose()?,
            expected_language: locale_language(|name| env::var(name).ok()),
            vocabulary: terms.filter(|term| !term.is_empty()).collect(),
        })
    }

    /// A file need not be there yet, since labelling speakers is all that stops without it.
    pub fn voice_model(&self) -> Result<Option<VoiceModel>> {
        let Some(key) = &self.keys.speech.voiceprints else { return Ok(None) };
        let name = key.get_ref().trim();
        if name.contains(".onnx@") {
            let advice =
                "a download is written owner/repository/file.onnx@commit, with all 40 digits of the commit";
            return VoiceModel::pinned(name).map(Some).ok_or_else(|| self.source.fault(key.span(), advice));
        }
        let path =
            self.source.resolve(Path::new(name)).map_err(|error| self.source.fault(key.span(), error))?;
        Ok(Some(VoiceModel::File(path)))
    }

    pub fn voice_threshold(&self) -> Result<f32> {
        match &self.keys.speech.voice_threshold {
            None => Ok(DEFAULT_THRESHOLD),
            Some(key) if (0.0..=1.0).contains(key.get_ref()) => Ok(*key.get_ref()),
            Some(key) => Err(self.source.fault(key.span(), "voice_threshold is a cosine, from 0 to 1")),
        }
    }

    /// A file need not be there yet, since recognition is all that stops without it.
    fn whisper_model(&self, key: &Spanned<String>) -> Result<WhisperModel> {
        let name = key.get_ref().trim();
        let path =
            self.source.resolve(Path::new(name)).map_err(|error| self.source.fault(key.span(), error))?;
        if STANDARD_MODELS.contains(&name.trim_end_matches(".en")) && !path.is_file() {
            return Ok(WhisperModel::Hub(format!("openai/whisper-{name}")));
        }
        let is_on_hub = is_repository(name) && !name.ends_with(".bin") && !path.is_file();
        Ok(if is_on_hub { WhisperModel::Hub(name.into()) } else { WhisperModel::File(path) })
    }
}

fn locale_language(variable: impl Fn(&str) -> Option<String>) -> Language {
    let locale = ["LC_ALL", "LC_MESSAGES", "LANG"].into_iter().filter_map(variable).find(|it| !it.is_empty());
    locale.and_then(|locale| locale.parse().ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_locale_that_is_set_gives_the_language_or_else_english() {
        let cases = [
            ("", "en"),
            ("LANG=nb_NO.UTF-8", "no"),
            ("LC_ALL= LC_MESSAGES=pt_BR LANG=de_DE", "pt"),
            ("LC_ALL=C.UTF-8 LANG=de_DE", "en"),
        ];
        for (variables, code) in cases {
            let variable = |name: &str| {
                variables.split(' ').find_map(|it| it.strip_prefix(name)?.strip_prefix('=')).map(Into::into)
            };
            assert_eq!(locale_language(variable), code.parse().unwrap(), "{variables}");
        }
    }
}
