//! A call whose arguments have been parsed, and the trait that carries it out.

use std::any::Any;
use std::sync::Arc;

use serde_json::Value;

use super::arguments::EqualFn;
use crate::{Act, Service, ToolContext, ToolError, World};

/// The behaviour of a tool. It is implemented by the struct that holds the arguments of one call.
pub(crate) trait Operation: Any + Send + Sync {
    /// What the call is about, such as an account or a path. The trail records it as the row's `target`.
    fn target(&self) -> &str {
        ""
    }

    /// Checks what the argument types cannot express, and normalises paths, addresses and URLs.
    fn validate(&mut self) -> Result<(), ToolError> {
        Ok(())
    }

    /// Whether this one call publishes nothing, although its tool declares [`Publishes::Always`](super::Publishes).
    fn stays_inside(&self) -> bool {
        false
    }

    /// The acts that the call asks for, without carrying them out.
    fn acts(&self, _world: &World) -> Vec<Act> {
        Vec::new()
    }

    /// Carries out the call, records its effects in `context`, and returns the tool's result.
    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError>;
}

/// A call to a tool whose arguments are valid. [`World::perform`] carries it out.
#[derive(Clone)]
pub struct ToolRequest {
    pub(super) operation: Arc<dyn Operation>,
    pub(super) service: Service,
    /// The idempotency key, if the call has one and the tool honours keys.
    pub(super) key: Option<Arc<str>>,
    pub(super) equal: EqualFn,
    /// Whether the call's acts and effects are to be marked as published.
    pub(super) is_published: bool,
}

impl ToolRequest {
    /// What the call is about, such as an account or a path. The trail records it as the row's `target`.
    pub fn target(&self) -> &str {
        self.operation.target()
    }

    /// The acts that the call would carry out in `world`.
    pub fn acts(&self, world: &World) -> Vec<Act> {
        let mut acts = self.operation.acts(world);
        if self.is_published {
            for act in &mut acts {
                act.is_published = true;
            }
        }
        acts
    }

    /// Carries out the call, without looking at its idempotency key. The effects are left in `context`.
    pub(crate) fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let result = self.operation.run(world, context)?;
        if self.is_published {
            for effect in &mut context.effects {
                effect.act.is_published = true;
            }
        }
        Ok(result)
    }

    pub(crate) fn is_for_backend(&self) -> bool {
        self.service == Service::Backend
    }

    /// Whether both calls go to the same service with the same idempotency key, which their tools honour.
    pub fn shares_key_with(&self, other: &Self) -> bool {
        self.key.is_some() && self.service == other.service && self.key == other.key
    }

    /// The idempotency key with its service, since each service has keys of its own.
    pub(crate) fn scoped_key(&self) -> Option<(Service, Arc<str>)> {
        Some((self.service, self.key.clone()?))
    }

    /// Whether both calls have the same arguments, apart from their idempotency keys.
    pub fn has_same_arguments_as(&self, other: &Self) -> bool {
        (self.equal)(&*self.operation, &*other.operation)
    }
}
