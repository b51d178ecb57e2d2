//! The only map from a model's name to its code.

use anyhow::Result;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::model::Model;
use crate::config::Document;
use crate::error::{bad_input, hint};

pub struct Kind {
    pub name: &'static str,
    /// The module that holds the model's code.
    pub module: &'static str,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    resolve: fn(&Document) -> Result<Value>,
    build: fn(Value) -> Result<Box<dyn Model>>,
}

inventory::collect!(Kind);

/// Makes a model available as a `model.kind`.
macro_rules! register {
    ($name:literal => $model:ty) => {
        inventory::submit!($crate::models::registry::Kind::new::<$model>($name, module_path!()));
    };
}
pub(super) use register;

impl Kind {
    pub const fn new<M>(name: &'static str, module: &'static str) -> Self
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

    /// Every kind, by name.
    pub fn all() -> Vec<&'static Self> {
        let mut kinds: Vec<_> = inventory::iter::<Self>().collect();
        kinds.sort_by_key(|kind| kind.name);
        kinds
    }

    fn named(name: &str) -> Result<&'static Self, String> {
        inventory::iter::<Self>().find(|kind| kind.name == name).ok_or_else(|| {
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
    /// Dispatches on `kind` by hand: errors from inside a tagged enum would lose their key.
    pub fn load(section: &Document) -> Result<Self> {
        section.extract::<Map<String, Value>>()?;
        let name = section.get("kind");
        section.require(name.is_set(), "`kind` is missing")?;
        let kind =
            Kind::named(&name.extract::<String>()?).map_err(|problem| name.error(problem))?;
        let settings = serde_json::from_value((kind.resolve)(&section.without("kind"))?)?;
        Ok(Self { kind: kind.name.to_owned(), settings })
    }

    pub fn kind(&self) -> Result<&'static Kind> {
        Kind::named(&self.kind).map_err(|problem| bad_input!("{problem}"))
    }

    pub fn build(&self) -> Result<Box<dyn Model>> {
        (self.kind()?.build)(self.settings.clone().into())
    }
}
