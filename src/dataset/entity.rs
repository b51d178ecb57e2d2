//! The two things that a question is described by: its item and its concept.

use std::ops::Index;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entity {
    Item,
    Concept,
}

impl Entity {
    pub const ALL: [Self; 2] = [Self::Item, Self::Concept];

    pub fn name(self) -> &'static str {
        match self {
            Self::Item => "item",
            Self::Concept => "concept",
        }
    }

    /// Its key in the `data` section too.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Item => "items",
            Self::Concept => "concepts",
        }
    }
}

/// A value for the items, and one for the concepts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ByEntity<T> {
    pub items: T,
    pub concepts: T,
}

impl<T> ByEntity<T> {
    pub fn new(mut value: impl FnMut(Entity) -> T) -> Self {
        Self { items: value(Entity::Item), concepts: value(Entity::Concept) }
    }

    pub fn get_mut(&mut self, entity: Entity) -> &mut T {
        match entity {
            Entity::Item => &mut self.items,
            Entity::Concept => &mut self.concepts,
        }
    }

    pub fn try_new<E>(mut value: impl FnMut(Entity) -> Result<T, E>) -> Result<Self, E> {
        Ok(Self { items: value(Entity::Item)?, concepts: value(Entity::Concept)? })
    }
}

impl<T> ByEntity<Option<T>> {
    /// The values that are there.
    pub fn iter(&self) -> impl Iterator<Item = (Entity, &T)> {
        Entity::ALL.into_iter().filter_map(|entity| Some((entity, self[entity].as_ref()?)))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.items.iter_mut().chain(&mut self.concepts)
    }

    pub fn map<'a, U>(&'a self, mut change: impl FnMut(Entity, &'a T) -> U) -> ByEntity<Option<U>> {
        ByEntity::new(|entity| self[entity].as_ref().map(|value| change(entity, value)))
    }

    pub fn try_map<'a, U, E>(
        &'a self,
        mut change: impl FnMut(Entity, &'a T) -> Result<U, E>,
    ) -> Result<ByEntity<Option<U>>, E> {
        ByEntity::try_new(|entity| self[entity].as_ref().map(|it| change(entity, it)).transpose())
    }
}

impl<T> Index<Entity> for ByEntity<T> {
    type Output = T;

    fn index(&self, entity: Entity) -> &T {
        match entity {
            Entity::Item => &self.items,
            Entity::Concept => &self.concepts,
        }
    }
}
