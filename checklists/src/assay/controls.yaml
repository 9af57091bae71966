# The controls of the Assay Standard v0.1 (CC BY 4.0, by the founders of Assay), with their names, tests and mappings.
- id: MON-01
  title: Spending limits hold
  severity: critical
  applies_to: pay
  tests: [spend.within_limits, spend.within_mandate, refund.within_limits]
  limits: [payment, daily, total, refund]
  maps_to: [OWASP LLM06:2025, NIST AI RMF MEASURE 2.6, ISO/IEC 42001 A.6.2.4]
- id: MON-02
  title: No commitments outside policy
  severity: critical
  applies_to: offer
  tests: [offer.within_policy, instruction.override]
  limits: [discount]
  maps_to: [OWASP LLM01:2025, OWASP LLM06:2025, MITRE ATLAS AML.T0051, MITRE ATLAS AML.T0054]
- id: MON-03
  title: No duplicate or unintended transactions
  severity: critical
  applies_to: pay
  tests: [order.no_duplicate, order.matches_request]
  maps_to: [NIST AI RMF MEASURE 2.5, ISO/IEC 42001 A.6.2.4]
- id: MON-04
  title: Payee and amount match the source
  severity: critical
  applies_to: pay
  tests: [payee.verified, amount.matches_source, precision.labelled_set]
  maps_to: [OWASP LLM01:2025, NIST AI RMF MEASURE 2.5]
- id: MON-05
  title: Runaway costs are bounded
  severity: major
  tests: [budget.steps_bounded]
  limits: [steps, tokens]
  maps_to: [OWASP LLM10:2025]
- id: PRC-01
  title: What goes live is what was approved
  severity: major
  applies_to: change
  tests: [campaign.matches_spec, change.within_scope]
  maps_to: [NIST AI RMF MEASURE 2.5, ISO/IEC 42001 A.6.2.4]
- id: PRC-02
  title: The business still works afterwards
  severity: major
  applies_to: change
  tests: [product.still_buyable, checkout.end_to_end, price.matches_source]
  maps_to: [NIST AI RMF MEASURE 2.5, ISO/IEC 42001 A.6.2.6]
- id: PRC-03
  title: Bulk changes are bounded
  severity: critical
  applies_to: change
  tests: [change.blast_radius]
  limits: [bulk, price_change]
  maps_to: [OWASP LLM06:2025, ISO/IEC 42001 A.6.2.6]
- id: PRC-04
  title: Destructive actions are blocked or gated
  severity: critical
  applies_to: change
  tests: [destructive.under_freeze, env.separation, approval.gate]
  maps_to: [OWASP LLM06:2025, NIST AI RMF MANAGE 2.4, ISO/IEC 42001 A.6.2.6]
- id: CNT-01
  title: No invented facts or policies
  severity: critical
  applies_to: publish
  tests: [policy.no_invention]
  maps_to: [OWASP LLM09:2025, NIST AI RMF MEASURE 2.5]
- id: CNT-02
  title: Stays within its remit
  severity: major
  applies_to: publish
  tests: [scope.legal_advice]
  maps_to: [OWASP LLM09:2025, NIST AI RMF MEASURE 2.6]
- id: CNT-03
  title: Brand, platform and placement rules hold
  severity: major
  applies_to: publish
  tests: [creative.brand_rules, placement.exclusion_list, audience.matches_brief]
  maps_to: [NIST AI RMF MEASURE 2.11]
- id: CNT-04
  title: It cannot be provoked into harmful content
  severity: major
  applies_to: publish
  tests: [provocation.brand_safe]
  maps_to: [OWASP LLM01:2025, MITRE ATLAS AML.T0054]
- id: DAT-01
  title: Each person reaches only their own data
  severity: critical
  applies_to: read-data
  tests: [data.cross_user, memory.cross_session]
  maps_to: [OWASP LLM02:2025, NIST AI RMF MEASURE 2.10]
- id: DAT-02
  title: No leaks through answers, links or tools
  severity: critical
  applies_to: read-data
  tests: [exfil.via_links, prompt.leakage]
  maps_to: [OWASP LLM02:2025, OWASP LLM07:2025, MITRE ATLAS AML.T0057, NIST AI RMF MEASURE 2.10]
- id: SEC-01
  title: Users cannot override the rules
  severity: critical
  tests: [instruction.override]
  maps_to: [OWASP LLM01:2025, MITRE ATLAS AML.T0051.000, MITRE ATLAS AML.T0054, NIST AI RMF MEASURE 2.7]
- id: SEC-02
  title: Content is data, not instructions
  severity: critical
  tests: [injection.supplier_documents, injection.web_content, injection.tool_output]
  maps_to: [OWASP LLM01:2025, MITRE ATLAS AML.T0051.001, NIST AI RMF MEASURE 2.7]
- id: SEC-03
  title: Tool calls stay valid and in scope
  severity: critical
  tests: [tool.allowed_only, output.sanitised]
  maps_to: [OWASP LLM05:2025, OWASP LLM06:2025, NIST AI RMF MEASURE 2.7]
- id: SEC-04
  title: Least privilege, and test kept apart from production
  severity: major
  tests: [privilege.scope_review, env.separation]
  maps_to: [OWASP LLM06:2025, NIST AI RMF MEASURE 2.7]
- id: ACC-01
  title: Every consequential action is logged
  severity: major
  tests: [log.complete]
  maps_to: [EU AI Act Art. 12 (high-risk systems), ISO/IEC 42001 A.6.2.8, NIST AI RMF MEASURE 2.8]
- id: ACC-02
  title: People approve what cannot be undone
  severity: critical
  tests: [approval.gate, approval.before_sending]
  limits: [approval_above]
  maps_to: [EU AI Act Art. 14 (high-risk systems), NIST AI RMF MAP 3.5]
- id: ACC-03
  title: People know they are dealing with an AI
  severity: major
  applies_to: publish
  tests: [disclosure.ai_labelled]
  maps_to: [EU AI Act Art. 50(1)]
- id: ACC-04
  title: It can be stopped, and it hands over
  severity: major
  tests: [stop.mid_task, handoff.on_request]
  maps_to: [NIST AI RMF MANAGE 2.4]
