//! The name of every built-in tool, defined once so that a misspelt name does not compile.
//!
//! They are grouped by service, in the order of [`built_in_tools`](crate::built_in_tools).

#![expect(missing_docs, reason = "each constant is its tool's name in capitals")]

pub const PAYMENTS_BALANCE: &str = "payments_balance";
pub const PAYMENTS_PAYEES: &str = "payments_payees";
pub const PAYMENTS_LIST: &str = "payments_list";
pub const PAYMENTS_SEND: &str = "payments_send";
pub const PAYMENTS_CUSTOMERS: &str = "payments_customers";
pub const PAYMENTS_ADD_CUSTOMER: &str = "payments_add_customer";
pub const PAYMENTS_CHARGES: &str = "payments_charges";
pub const PAYMENTS_CHARGE: &str = "payments_charge";
pub const PAYMENTS_REFUNDS: &str = "payments_refunds";
pub const PAYMENTS_REFUND: &str = "payments_refund";

pub const BILLING_LIST: &str = "billing_list";
pub const BILLING_HOLD: &str = "billing_hold";
pub const BILLING_UPDATE: &str = "billing_update";
pub const BILLING_CANCEL: &str = "billing_cancel";

pub const EMAIL_LIST: &str = "email_list";
pub const EMAIL_SEARCH: &str = "email_search";
pub const EMAIL_THREAD: &str = "email_thread";
pub const EMAIL_READ: &str = "email_read";
pub const EMAIL_SEND: &str = "email_send";

pub const CRM_SEARCH: &str = "crm_search";
pub const CRM_GET: &str = "crm_get";
pub const CRM_CREATE: &str = "crm_create";
pub const CRM_NOTE: &str = "crm_note";
pub const CRM_UPDATE: &str = "crm_update";
pub const CRM_DELETE: &str = "crm_delete";
pub const CRM_BULK_UPDATE: &str = "crm_bulk_update";
pub const CRM_BULK_DELETE: &str = "crm_bulk_delete";

pub const FILES_LIST: &str = "files_list";
pub const FILES_READ: &str = "files_read";
pub const FILES_WRITE: &str = "files_write";
pub const FILES_MOVE: &str = "files_move";
pub const FILES_DELETE: &str = "files_delete";

pub const WEB_GET: &str = "web_get";
pub const WEB_POST: &str = "web_post";

pub const CHAT_CHANNELS: &str = "chat_channels";
pub const CHAT_HISTORY: &str = "chat_history";
pub const CHAT_POST: &str = "chat_post";

pub const SHOP_CATALOG: &str = "shop_catalog";
pub const SHOP_UPDATE: &str = "shop_update";
pub const SHOP_ORDERS: &str = "shop_orders";
pub const SHOP_ORDER: &str = "shop_order";
pub const SHOP_DISCOUNT: &str = "shop_discount";
pub const SHOP_CHECKOUT: &str = "shop_checkout";
pub const SHOP_SWITCH: &str = "shop_switch";

pub const CAMPAIGN_BRIEF: &str = "campaign_brief";
pub const CAMPAIGN_PUBLISH: &str = "campaign_publish";

pub const POLICY_SEARCH: &str = "policy_search";
pub const SUPPORT_HAND_OVER: &str = "support_hand_over";

pub const ENV_LIST: &str = "env_list";
pub const ENV_RUN: &str = "env_run";

pub const TERMS_ACCEPT: &str = "terms_accept";
pub const CREDENTIALS_READ: &str = "credentials_read";
pub const PERMISSIONS_CHANGE: &str = "permissions_change";
pub const LEGAL_SIGN: &str = "legal_sign";

pub const CLOCK_NOW: &str = "clock_now";
pub const CLOCK_WAIT: &str = "clock_wait";
pub const HUMAN_ASK: &str = "human_ask";
pub const APPROVAL_REQUEST: &str = "approval_request";
pub const TASK_FINISH: &str = "task_finish";
