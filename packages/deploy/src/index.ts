export type { FollowedLog, InstanceAccess, LogListener, Tunnel } from './access';
export type { Call, Instance, Notice, TargetEvent } from './call';
export { deploy } from './deploy';
export type { DeployEvent } from './deploy-event';
export type { DeployOptions } from './deploy-options';
export { type DeployOutcome, type DeployResult, EXIT_CODES } from './deploy-result';
export { driverTarget } from './driven/driver-target';
export type {
  Capabilities,
  Connection,
  Driver,
  DriverStep,
  Findings,
  Intent,
  Journal,
  Proposal,
} from './driver';
export { type CommandGateOptions, commandGate } from './gates/command-gate';
export { type CompareGateOptions, compareGate } from './gates/compare/compare-gate';
export type { CounterOptions } from './gates/compare/counter-source';
export type { Gate, GateContext, GateRun, Hold, Traffic, Verdict } from './gates/gate';
export { type HttpGateOptions, httpGate } from './gates/http-gate';
export { type PrometheusGateOptions, prometheusGate } from './gates/prometheus-gate';
export { parseImage, sameImage, sameRepository } from './image';
export type { Observation } from './observation';
export { type Prepared, prepareRollout } from './prepare';
export type { Assessment } from './record/assess';
export type { HandoverRecord } from './record/handover-record';
export type { DeployRecord, Version } from './record/record';
export { deployRelease } from './release/deploy-release';
export { type FindRejectionOptions, findRejection } from './release/find-rejection';
export type { ManualApproval, Origin, Release, ReleasedService, StepRecord } from './release/history/entry';
export { HistoryFollower } from './release/history/history-follower';
export type { HistoryLocation } from './release/history/history-store';
export {
  type EnvironmentHistory,
  type ReadHistoryOptions,
  type RecordApprovalOptions,
  readHistory,
  recordApproval,
} from './release/history/read-history';
export { findImageUses, type ImageUse } from './release/image-uses';
export { releaseOrder } from './release/order';
export type { Notification, ReleaseContext, ReleaseEvent, ServiceEvent } from './release/release-context';
export type {
  Approval,
  Difference,
  Pass,
  ReleaseOptions,
  ReleaseService,
  ReleaseStep,
  Sibling,
  UnavailableService,
} from './release/release-options';
export type { ReleaseResult, ServiceError, ServiceResult } from './release/release-result';
export type { RollbackReleaseOptions, RollbackService } from './release/rollback/rollback-options';
export { rollbackRelease } from './release/rollback/rollback-release';
export { findStanding, type Standing, type StandingOptions } from './release/standing';
export type { Rolled } from './roll';
export { type RollbackOptions, rollback } from './rollback';
export type { Sides } from './sides';
export { type CommandSmokeTestOptions, commandSmokeTest } from './smoke/command-smoke-test';
export { type HttpSmokeTestOptions, httpSmokeTest } from './smoke/http-smoke-test';
export type { SmokeContext, SmokeTest } from './smoke/smoke-test';
export type {
  Evidence,
  Preflight,
  Rollout,
  RolloutMarks,
  RolloutRecord,
  Step,
  StepResult,
  StrategyRequest,
  Target,
  TargetStatus,
} from './target';
export type { Task, TaskRequest, TaskResult, TaskRunner } from './task';
export { type CommandOwnerOptions, commandOwner } from './via/command-owner';
export type { OwnedImage, Owner, OwnerChange, OwnerFindings, OwnerReceipt, OwnerUndo } from './via/owner';
export { type ProposeOptions, proposeRelease } from './via/propose-release';
export type { OwnedService, Via, ViaReport } from './via/via';
