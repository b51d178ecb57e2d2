//! The registry of model kinds, and the resolved `model` section.

use std::sync::OnceLock;

use anyhow::Result;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::api::Model;
use crate::config::{Count, Document};
use crate::error::{bad_input, hint};

/// One value of `model.kind`.
pub struct ModelKind {
    pub name: &'static str,
    /// The module whose fingerprint keys this kind's steps. `None` for a kind from another crate.
    pub module: Option<&'static str>,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    resolve: fn(&Document) -> Result<Value>,
    build: fn(Value) -> Result<Box<dyn Model>>,
}

inventory::collect!(ModelKind);

/// The kinds registered by a program that embeds this library.
static EXTERNAL_KINDS: OnceLock<Vec<ModelKind>> = OnceLock::new();

/// Registers a model as a `model.kind`.
macro_rules! register {
    ($name:literal => $model:ty) => {
        inventory::submit!($crate::models::registry::ModelKind::new::<$model>(
            $name,
            Some(module_path!())
        ));
    };
}
pub(super) use register;

impl ModelKind {
    pub const fn new<M>(name: &'static str, module: Option<&'static str>) -> Self
    where
        M: Model + Serialize + DeserializeOwned + JsonSchema + 'static,
    {
        Self {
            name,
            module,
            schema: M::json_schema,
            resolve: |settings| {
                let model: M = settings.extract()?;
                model.check().map_err(|(key, problem)| settings.get(key).error(problem))?;
                Ok(serde_json::to_value(model)?)
            },
            build: |settings| Ok(Box::new(serde_json::from_value::<M>(settings)?)),
        }
    }

    /// Registers kinds from another crate. Only the first call has any effect.
    pub fn add(kinds: Vec<Self>) -> Result<()> {
        EXTERNAL_KINDS.get_or_init(|| kinds);
        match Self::all().windows(2).find(|pair| pair[0].name == pair[1].name) {
            Some(pair) => Err(bad_input!("two model kinds are named `{}`", pair[0].name)),
            None => Ok(()),
        }
    }

    fn iter() -> impl Iterator<Item = &'static Self> {
        inventory::iter::<Self>().chain(EXTERNAL_KINDS.get().into_iter().flatten())
    }

    /// Every kind, sorted by name.
    pub fn all() -> Vec<&'static Self> {
        let mut kinds: Vec<_> = Self::iter().collect();
        kinds.sort_by_key(|kind| kind.name);
        kinds
    }

    fn by_name(name: &str) -> Result<&'static Self, String> {
        Self::iter().find(|kind| kind.name == name).ok_or_else(|| {
            format!(
                "unknown kind `{name}`; {}",
                hint(name, Self::all().iter().map(|kind| kind.name))
            )
        })
    }
}

/// The `model` section with every default filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelSpec {
    pub kind: String,
    #[serde(flatten)]
    pub settings: Map<String, Value>,
}

impl ModelSpec {
    /// Dispatches on `kind` manually, since serde's errors inside a tagged enum lose their key.
    pub fn load(section: &Document) -> Result<Self> {
        section.extract::<Map<String, Value>>()?;
        let name = section.get("kind");
        section.require(name.is_set(), "`kind` is missing")?;
        let kind = ModelKind::by_name(&name.extract::<String>()?)
            .map_err(|problem| name.error(problem))?;
        let settings = serde_json::from_value((kind.resolve)(&section.without("kind"))?)?;
        Ok(Self { kind: kind.name.to_owned(), settings })
    }

    /// With `eval.history`, if that is set, in place of its own `history`.
    pub fn with_window(mut self, window: Option<Count>) -> Self {
        self.settings.extend(window.map(|window| ("history".into(), window.0.into())));
        self
    }

    pub fn kind(&self) -> Result<&'static ModelKind> {
        ModelKind::by_name(&self.kind).map_err(|problem| bad_input!("{problem}"))
    }

    pub fn build(&self) -> Result<Box<dyn Model>> {
        (self.kind()?.build)(self.settings.clone().into())
    }
}
