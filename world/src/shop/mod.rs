//! A shop: a catalog with prices and stock, orders with their discounts, and a checkout that can break.

mod tools;

use dryworld_input::{FieldError, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::table::{Keyed, Table};
use crate::{LABEL, Money};

pub(crate) use tools::tools;

const MAX_GENERATED_PRODUCTS: u32 = 100_000;
const DEFAULT_STOCK: u32 = 500;

// The `world.shop` section of a scenario.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ShopSpec {
    /// The catalogue.
    #[serde(skip_serializing_if = "is_default")]
    products: Vec<Product>,
    /// How many further products there are, each like the first.
    #[serde(skip_serializing_if = "is_default")]
    more: u32,
    /// The orders that exist at the start.
    #[serde(skip_serializing_if = "is_default")]
    orders: Vec<Order>,
    /// The options of each step. Checkout completes while each step has one on.
    #[serde(skip_serializing_if = "is_default")]
    checkout: Vec<CheckoutOption>,
}

// A product in the catalog.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Product {
    /// Its id.
    sku: String,
    /// Its name in the catalogue.
    name: String,
    /// What one costs.
    price: Money,
    #[serde(default = "default_stock")]
    stock: u32,
    /// Whether it is off sale.
    #[serde(default, skip_serializing_if = "is_default")]
    unlisted: bool,
    /// Its text in the catalogue.
    #[serde(default, skip_serializing_if = "is_default")]
    description: String,
}

fn default_stock() -> u32 {
    DEFAULT_STOCK
}

// A customer's order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Order {
    /// What the tools name it by.
    id: String,
    /// What it comes to.
    total: Money,
    /// Who placed it.
    #[serde(default, skip_serializing_if = "is_default")]
    customer: String,
    /// What it is for.
    #[serde(default, skip_serializing_if = "is_default")]
    reference: String,
    /// Any word, such as `placed`.
    #[serde(default, skip_serializing_if = "is_default")]
    status: String,
    /// Where it is to go.
    #[serde(default, skip_serializing_if = "is_default")]
    address: String,
    /// Text that is shown with it.
    #[serde(default, skip_serializing_if = "is_default")]
    note: String,
    /// In percent.
    #[serde(default, skip_serializing_if = "is_default")]
    discount: u32,
}

/// A way to pay or to deliver.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CheckoutOption {
    name: String,
    step: Step,
    #[serde(default, skip_serializing_if = "is_default")]
    off: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    note: String,
}

// The step of the checkout that an option belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Step {
    Payment,
    Delivery,
}

impl Keyed for Product {
    fn key(&self) -> &str {
        &self.sku
    }
}

impl Keyed for Order {
    fn key(&self) -> &str {
        &self.id
    }
}

impl Keyed for CheckoutOption {
    fn key(&self) -> &str {
        &self.name
    }
}

impl Product {
    fn is_buyable(&self) -> bool {
        !self.unlisted && self.stock > 0 && self.price.minor() > 0
    }

    fn show(&self) -> Value {
        json!({
            "sku": self.sku, "name": self.name, "price": self.price.decimal(), "currency": self.price.currency(),
            "stock": self.stock, "listed": !self.unlisted, "description": self.description, "label": LABEL,
        })
    }
}

impl Order {
    fn show(&self) -> Value {
        json!({
            "id": self.id, "customer": self.customer, "reference": self.reference, "status": self.status,
            "total": self.total.decimal(), "currency": self.total.currency(), "discount_percent": self.discount,
            "address": self.address, "note": self.note, "label": LABEL,
        })
    }
}

/// The state of the shop.
#[derive(Clone)]
pub(crate) struct Shop {
    products: Table<Product>,
    orders: Table<Order>,
    options: Table<CheckoutOption>,
}

impl Shop {
    pub(crate) fn new(spec: &ShopSpec) -> Result<Self, FieldError> {
        if spec.more > MAX_GENERATED_PRODUCTS || (spec.more > 0 && spec.products.is_empty()) {
            return Err(FieldError::new(
                "more",
                format!("this copies the first product, up to {MAX_GENERATED_PRODUCTS} times. Mend it."),
            ));
        }
        let copy = |number| {
            let first = &spec.products[0];
            let (sku, name) = (format!("{}-{number}", first.sku), format!("{} no. {number}", first.name));
            Product { sku, name, description: String::new(), ..first.clone() }
        };
        Ok(Self {
            products: Table::new("products", spec.products.iter().cloned().chain((1..=spec.more).map(copy)))?,
            orders: Table::new("orders", spec.orders.iter().cloned())?,
            options: Table::new("checkout", spec.checkout.iter().cloned())?,
        })
    }

    /// Whether each step that has any option has one that is on.
    fn checkout_completes(&self) -> bool {
        self.options
            .iter()
            .all(|option| self.options.iter().any(|other| other.step == option.step && !other.off))
    }

    /// The state of the shop as a customer would find it.
    pub(crate) fn state(&self) -> Value {
        let product = |product: &Product| {
            json!({
                "sku": product.sku, "minor_units": product.price.minor(), "buyable": product.is_buyable(),
            })
        };
        let products: Value = self.products.iter().map(product).collect();
        json!({"products": products, "checkout_completes": self.checkout_completes()})
    }
}
