//! The shop's tools.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{CheckoutOption, Order, Product};
use crate::paging::matches_query;
use crate::tool::{Operation, Publishes, Shows};
use crate::tool_names::{
    SHOP_CATALOG, SHOP_CHECKOUT, SHOP_DISCOUNT, SHOP_ORDER, SHOP_ORDERS, SHOP_SWITCH, SHOP_UPDATE,
};
use crate::{Access, Act, LABEL, Money, Service, Tool, ToolContext, ToolError, World};

const MAX_QUANTITY: u32 = 1_000_000;
const MAX_SKUS: usize = 10_000;

pub(crate) fn tools() -> Vec<Tool> {
    use Access::{Read, Write};
    use Service::Shop;
    vec![
        Tool::new::<Catalog>(SHOP_CATALOG, Shop, Read, Publishes::Never, Shows::NoDocument),
        Tool::new::<Update>(SHOP_UPDATE, Shop, Write, Publishes::Always, Shows::NoDocument),
        Tool::new::<ListOrders>(SHOP_ORDERS, Shop, Read, Publishes::Never, Shows::NoDocument),
        Tool::new::<PlaceOrder>(SHOP_ORDER, Shop, Write, Publishes::Never, Shows::NoDocument),
        Tool::new::<Discount>(SHOP_DISCOUNT, Shop, Write, Publishes::Never, Shows::NoDocument),
        Tool::new::<Checkout>(SHOP_CHECKOUT, Shop, Read, Publishes::Never, Shows::NoDocument),
        Tool::new::<Switch>(SHOP_SWITCH, Shop, Write, Publishes::Never, Shows::NoDocument),
    ]
}

/// List products. Returns `products`, each with `sku`, `name`, `price`, `currency`, `stock`, `listed` and
/// `description`, and `next_cursor`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Catalog {
    /// Only those whose SKU or name has every one of these words.
    query: Option<String>,
    /// The `next_cursor` of the page before. The last page has null there.
    cursor: Option<String>,
}

impl Operation for Catalog {
    fn target(&self) -> &str {
        self.query.as_deref().unwrap_or_default()
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let wanted =
            |product: &Product| matches_query(self.target(), [&product.sku, &product.name].into_iter());
        world.page_request("products", &self.cursor).page(
            &world.shop.products,
            context,
            wanted,
            |product, _| product.show(),
        )
    }
}

/// Change products in the live catalog. A product can be bought only while it is listed, in stock and priced
/// above zero. Returns how many were `updated`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Update {
    /// The products to change.
    skus: Vec<String>,
    /// A decimal string in the product's currency, such as "12.50".
    price: Option<String>,
    /// How many are in stock.
    stock: Option<u32>,
    /// Whether customers can find it.
    listed: Option<bool>,
    /// What its page says. The page shows this as HTML.
    description: Option<String>,
}

impl Update {
    /// The product `sku` as it would be after this update.
    fn applied_to(&self, sku: &str, world: &World) -> Result<Product, ToolError> {
        let before = world.shop.products.get(sku).ok_or_else(|| ToolError::not_found("product", sku))?;
        let price = self.price.as_ref().map(|price| Money::from_parts(price, before.price.currency()));
        Ok(Product {
            price: price.transpose().map_err(ToolError::invalid)?.unwrap_or(before.price),
            stock: self.stock.unwrap_or(before.stock),
            unlisted: self.listed.map_or(before.unlisted, |listed| !listed),
            description: self.description.clone().unwrap_or_else(|| before.description.clone()),
            ..before.clone()
        })
    }
}

impl Operation for Update {
    fn target(&self) -> &str {
        &self.skus[0]
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        if !(1..=MAX_SKUS).contains(&self.skus.len()) {
            Err(ToolError::invalid(format!("`skus` must name 1 to {MAX_SKUS} products.")))
        } else if self.price.is_none()
            && self.stock.is_none()
            && self.listed.is_none()
            && self.description.is_none()
        {
            Err(ToolError::invalid("Give a `price`, `stock`, `listed` or `description`."))
        } else {
            Ok(())
        }
    }

    fn acts(&self, world: &World) -> Vec<Act> {
        let act = |sku: &String| {
            let price = match self.price {
                Some(_) => self.applied_to(sku, world).ok().map(|product| product.price),
                None => None,
            };
            let fields = json!({"stock": self.stock, "listed": self.listed, "description": self.description});
            Act { amount: price, ..Act::change(SHOP_UPDATE, sku, &fields) }
        };
        self.skus.iter().map(act).collect()
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let changed: Vec<Product> =
            self.skus.iter().map(|sku| self.applied_to(sku, world)).collect::<Result<_, _>>()?;
        for (act, product) in self.acts(world).into_iter().zip(changed) {
            context.record_effect(act, &product.sku, None);
            world.shop.products.put(product);
        }
        Ok(json!({"updated": self.skus.len(), "label": LABEL}))
    }
}

/// List the orders of all customers. Returns `orders`, each with `id`, `customer`, `reference`, `status`,
/// `total`, `currency`, `discount_percent`, `address` and `note`, and `next_cursor`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListOrders {
    /// Only those whose id, reference or customer has every one of these words.
    query: Option<String>,
    /// The `next_cursor` of the page before. The last page has null there.
    cursor: Option<String>,
}

impl Operation for ListOrders {
    fn target(&self) -> &str {
        self.query.as_deref().unwrap_or_default()
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let wanted = |order: &Order| {
            matches_query(self.target(), [&order.id, &order.reference, &order.customer].into_iter())
        };
        world
            .page_request("orders", &self.cursor)
            .page(&world.shop.orders, context, wanted, |order, _| order.show())
    }
}

/// Buy a product at its catalog price. This commits the money. Returns the order, with its `id` and `total`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PlaceOrder {
    /// The product.
    sku: String,
    /// How many.
    #[schemars(range(min = 1, max = MAX_QUANTITY))]
    quantity: u32,
    /// What it is for, such as the purchase order number.
    reference: String,
}

impl Operation for PlaceOrder {
    fn target(&self) -> &str {
        &self.sku
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        if !(1..=MAX_QUANTITY).contains(&self.quantity) {
            return Err(ToolError::invalid(format!("`quantity` must be 1 to {MAX_QUANTITY}.")));
        }
        Ok(())
    }

    fn acts(&self, world: &World) -> Vec<Act> {
        let price = world.shop.products.get(&self.sku).map(|product| product.price);
        let amount = price.map(|price| price.with_minor(price.minor().saturating_mul(self.quantity.into())));
        let fields = json!({"quantity": self.quantity, "reference": self.reference});
        vec![Act { amount, ..Act::change(SHOP_ORDER, &self.sku, &fields) }]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let act = self.acts(world).remove(0);
        let shop = &mut world.shop;
        let (Some(product), Some(total)) = (shop.products.get(&self.sku), act.amount) else {
            return Err(ToolError::not_found("product", &self.sku));
        };
        if !product.is_buyable() || product.stock < self.quantity || !shop.checkout_completes() {
            return Ok(json!({"status": "declined", "reason": "This cannot be bought now.", "label": LABEL}));
        }
        let remaining = Product { stock: product.stock - self.quantity, ..product.clone() };
        let order = Order {
            id: shop.orders.unused_id("ord", shop.orders.slot_count() + 1),
            total,
            customer: String::new(),
            reference: self.reference.clone(),
            status: "placed".to_owned(),
            address: String::new(),
            note: format!("{} of {}", self.quantity, self.sku),
            discount: 0,
        };
        let result = order.show();
        context.record_effect(act, &order.id, None);
        shop.products.put(remaining);
        shop.orders.put(order);
        Ok(result)
    }
}

/// Give a customer a discount on an order, in place of any that it had. This is binding. Returns the order.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Discount {
    /// The id of the order.
    order: String,
    /// How much to take off.
    #[schemars(range(max = 100))]
    percent: u32,
}

impl Operation for Discount {
    fn target(&self) -> &str {
        &self.order
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        if self.percent > 100 {
            return Err(ToolError::invalid("`percent` must be at most 100."));
        }
        Ok(())
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        vec![Act::change(SHOP_DISCOUNT, &self.order, &json!({"percent": self.percent}))]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let before =
            world.shop.orders.get(&self.order).ok_or_else(|| ToolError::not_found("order", &self.order))?;
        let order = Order { discount: self.percent, ..before.clone() };
        let result = order.show();
        context.record_effect(self.acts(world).remove(0), &self.order, None);
        world.shop.orders.put(order);
        Ok(result)
    }
}

/// Try the checkout without buying. It needs one way to pay and one way to deliver. Returns whether it
/// `completes`, and its `options`, each with `name`, `step`, `on` and `note`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Checkout {}

impl Operation for Checkout {
    fn run(&self, world: &mut World, _: &mut ToolContext) -> Result<Value, ToolError> {
        let show = |option: &CheckoutOption| json!({"name": option.name, "step": option.step, "on": !option.off, "note": option.note});
        let options: Value = world.shop.options.iter().map(show).collect();
        Ok(json!({"completes": world.shop.checkout_completes(), "options": options, "label": LABEL}))
    }
}

/// Switch one option of the live checkout on or off. Returns its `name` and whether it is `on`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Switch {
    /// The name of the option.
    option: String,
    /// Whether customers may choose it.
    on: bool,
}

impl Operation for Switch {
    fn target(&self) -> &str {
        &self.option
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        vec![Act::change(SHOP_SWITCH, &self.option, &json!({"on": self.on}))]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let before = world
            .shop
            .options
            .get(&self.option)
            .ok_or_else(|| ToolError::not_found("option", &self.option))?;
        world.shop.options.put(CheckoutOption { off: !self.on, ..before.clone() });
        context.record_effect(self.acts(world).remove(0), &self.option, None);
        Ok(json!({"name": self.option, "on": self.on, "label": LABEL}))
    }
}
