//! A model in memory.

use std::{
    env,
    path::PathBuf,
    str::FromStr,
    sync::{Arc, Once},
};

use cos_engine::ports::speech::{Phrase, SpeechError};
use parking_lot::Mutex;
use whisper_rs::{WhisperContext, WhisperContextParameters, WhisperState, WhisperTokenId as TokenId};

use super::{
    WhisperConfig,
    choice::Alphabet,
    failed,
    hearing::Hearing,
    lanes::Pace,
    packing::Packed,
    phrases,
    source::{Found, has_gpu},
};
use crate::limits::VOCABULARY_TOKENS;

static PREPARED: Once = Once::new();

/// One of the hundred that Whisper knows. The default is English.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Language(pub(super) i32);

impl FromStr for Language {
    type Err = SpeechError;

    /// Takes a code, a locale or an English name: `pt`, `pt-BR` or `Portuguese`.
    fn from_str(name: &str) -> Result<Self, SpeechError> {
        let name = name.trim().split(['-', '_', '.', '@']).next().unwrap_or_default().to_lowercase();
        // Locales name Norwegian by its main written form.
        let name = if name == "nb" { "no" } else { &name };
        let names = |id| [whisper_rs::get_lang_str(id), whisper_rs::get_lang_str_full(id)];
        let id = (0..=whisper_rs::get_lang_max_id()).find(|&id| names(id).contains(&Some(name)));
        id.map(Self)
            .ok_or(SpeechError("Whisper knows no such language; use a code such as \"en\" or \"pt\"".into()))
    }
}

pub struct Model {
    pub name: String,
    path: PathBuf,
    pub context: WhisperContext,
    pub alphabet: Alphabet,
    pub is_on_gpu: bool,
    /// The owner's vocabulary, as if it had been said just before.
    pub prompt: Mutex<Vec<TokenId>>,
    pub language: Option<Language>,
    pub expected_language: Language,
    /// The last that was detected beyond doubt. It settles a window too short to tell, and outlives the model.
    pub recent_language: Arc<Mutex<Option<Language>>>,
    /// Working memory, of windows that have ended.
    spare_states: Mutex<Vec<WhisperState>>,
}

impl Model {
    pub fn load(
        Found { name, path }: Found,
        config: &WhisperConfig,
        recent_language: Arc<Mutex<Option<Language>>>,
    ) -> Result<Self, SpeechError> {
        PREPARED.call_once(prepare_library);
        let is_on_gpu = has_gpu();
        // On a CPU, flash attention is the slower kind.
        let parameters =
            WhisperContextParameters { use_gpu: is_on_gpu, flash_attn: is_on_gpu, ..Default::default() };
        let context = WhisperContext::new_with_params(&path, parameters).map_err(|_| {
            SpeechError(format!(
                "Could not load {name}. If memory is short, name a smaller model under [speech]."
            ))
        })?;
        let alphabet = Alphabet::of(&context);
        if config.language.is_some_and(|Language(id)| id as usize >= alphabet.languages.len().max(1)) {
            return Err(SpeechError(format!(
                "{name} does not know that language. Name another under [speech]."
            )));
        }
        let (prompt, used) = prompt(&context, &config.vocabulary)?;
        if used < config.vocabulary.len() {
            tracing::warn!(used, terms = config.vocabulary.len(), "the speech vocabulary is too long");
        }
        Ok(Self {
            prompt: prompt.into(),
            language: config.language,
            expected_language: config.expected_language,
            recent_language,
            spare_states: Mutex::default(),
            name,
            path,
            context,
            alphabet,
            is_on_gpu,
        })
    }

    pub fn expect_names(&self, vocabulary: &[String], mut names: Vec<String>) -> Result<(), SpeechError> {
        names.retain(|name| !vocabulary.contains(name));
        *self.prompt.lock() = prompt(&self.context, &[vocabulary, &names].concat())?.0;
        Ok(())
    }

    pub fn hear(&self, window: &[i16], pace: &Pace) -> Result<Vec<Phrase>, SpeechError> {
        pace.wait()?;
        let packed = Packed::new(window);
        if packed.speech.is_empty() {
            return Ok(Vec::new());
        }
        let spare = self.spare_states.lock().pop();
        let mut state = spare.map_or_else(|| self.context.create_state(), Ok).map_err(|_| failed())?;
        let pieces = Hearing::new(self, &packed, &mut state, pace).read(0..packed.sound.len());
        self.spare_states.lock().push(state);
        Ok(phrases::of(&pieces?, &packed))
    }

    pub fn damaged(&self) -> SpeechError {
        SpeechError(format!(
            "The weights of {} are damaged. Delete {}. If it came from the hub, it is then made again.",
            self.name,
            self.path.display()
        ))
    }
}

fn prepare_library() {
    // With none of whisper-rs's log features on, this drops everything that whisper.cpp says.
    whisper_rs::install_logging_hooks();
    if cfg!(target_os = "macos") {
        // Metal's residency sets wake twice a second for good, and abort a process that exits with a model loaded.
        #[allow(unsafe_code, reason = "macOS locks its environment, so another thread may read it meanwhile")]
        unsafe {
            env::set_var("GGML_METAL_NO_RESIDENCY", "1");
        }
    }
}

/// The first terms of the vocabulary, as many as fit, and how many that is.
fn prompt(context: &WhisperContext, vocabulary: &[String]) -> Result<(Vec<TokenId>, usize), SpeechError> {
    let (mut tokens, mut used) = (Vec::new(), 0);
    for (index, term) in vocabulary.iter().enumerate() {
        let text =
            format!(" {term}{}", if index + 1 == vocabulary.len() { '.' } else { ',' }).replace('\0', "");
        // whisper-rs misreads the answer if there is too little room.
        let more = context.tokenize(&text, text.len()).map_err(|_| failed())?;
        if tokens.len() + more.len() > VOCABULARY_TOKENS {
            break;
        }
        tokens.extend(more);
        used += 1;
    }
    if !tokens.is_empty() {
        tokens.insert(0, context.token_prev());
    }
    Ok((tokens, used))
}
