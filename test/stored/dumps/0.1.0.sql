-- PostgreSQL database dump


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA sagabox_bank;

CREATE SCHEMA sagabox_courier;

CREATE SCHEMA sagabox_ledger;

CREATE SCHEMA sagabox_listener;

CREATE SCHEMA sagabox_orchestrator;

CREATE SCHEMA sagabox_publisher;

CREATE SCHEMA sagabox_stock;

CREATE FUNCTION sagabox_orchestrator.count_delete() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  insert into "sagabox_orchestrator".saga_counts
  select saga, version, status, end_state, paused, cause, subject, sum(n) from (select saga, version, status, end_state, paused, cause, subject, -1 as n from old_rows) changed
  group by saga, version, status, end_state, paused, cause, subject having sum(n) <> 0;
  return null;
end
$$;

CREATE FUNCTION sagabox_orchestrator.count_insert() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  insert into "sagabox_orchestrator".saga_counts
  select saga, version, status, end_state, paused, cause, subject, sum(n) from (select saga, version, status, end_state, paused, cause, subject, 1 as n from new_rows) changed
  group by saga, version, status, end_state, paused, cause, subject having sum(n) <> 0;
  return null;
end
$$;

CREATE FUNCTION sagabox_orchestrator.count_update() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  insert into "sagabox_orchestrator".saga_counts
  select saga, version, status, end_state, paused, cause, subject, sum(n) from (select saga, version, status, end_state, paused, cause, subject, 1 as n from new_rows union all select saga, version, status, end_state, paused, cause, subject, -1 as n from old_rows) changed
  group by saga, version, status, end_state, paused, cause, subject having sum(n) <> 0;
  return null;
end
$$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.effects (
    n integer NOT NULL,
    id text NOT NULL,
    what text NOT NULL
);

CREATE SEQUENCE public.effects_n_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE public.effects_n_seq OWNED BY public.effects.n;

CREATE TABLE sagabox_bank.inbox_dead (
    id text DEFAULT gen_random_uuid() NOT NULL COLLATE pg_catalog."C",
    consumer text NOT NULL,
    identity text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL,
    lane text,
    head text NOT NULL,
    payload bytea NOT NULL,
    attempts integer NOT NULL,
    reason text NOT NULL,
    dead_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
);

CREATE TABLE sagabox_bank.inbox_locks (
    consumer text NOT NULL
);

CREATE TABLE sagabox_bank.inbox_pending (
    consumer text NOT NULL,
    identity text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL,
    lane text,
    head text NOT NULL,
    payload bytea NOT NULL,
    attempts integer NOT NULL,
    seq bigint NOT NULL,
    error text,
    due_at timestamp with time zone,
    worker uuid,
    crashes integer DEFAULT 0 NOT NULL,
    suspicion integer DEFAULT 0 NOT NULL,
    watched boolean DEFAULT false NOT NULL,
    replayed boolean DEFAULT false NOT NULL,
    CONSTRAINT inbox_pending_check CHECK (((due_at IS NULL) OR (worker IS NULL)))
)
WITH (autovacuum_vacuum_scale_factor='0.02');
ALTER TABLE ONLY sagabox_bank.inbox_pending ALTER COLUMN payload SET COMPRESSION lz4;

COMMENT ON COLUMN sagabox_bank.inbox_pending.due_at IS 'Null while a worker has it, or an earlier row of its lane is pending';

ALTER TABLE sagabox_bank.inbox_pending ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sagabox_bank.inbox_pending_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE sagabox_bank.inbox_workers (
    id uuid NOT NULL,
    consumer text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

CREATE TABLE sagabox_bank.migrations (
    part text NOT NULL,
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE SEQUENCE sagabox_bank.outbox_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE SEQUENCE sagabox_bank.outbox_slot
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;

CREATE TABLE sagabox_bank.outbox (
    seq bigint DEFAULT nextval('sagabox_bank.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_bank.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
)
PARTITION BY LIST (slot);
ALTER TABLE ONLY sagabox_bank.outbox ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_bank.outbox_0 (
    seq bigint DEFAULT nextval('sagabox_bank.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_bank.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_bank.outbox_0 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_bank.outbox_1 (
    seq bigint DEFAULT nextval('sagabox_bank.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_bank.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_bank.outbox_1 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_bank.outbox_2 (
    seq bigint DEFAULT nextval('sagabox_bank.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_bank.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_bank.outbox_2 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_bank.outbox_3 (
    seq bigint DEFAULT nextval('sagabox_bank.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_bank.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_bank.outbox_3 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_bank.outbox_held (
    seq bigint NOT NULL,
    written_at timestamp with time zone NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);

CREATE TABLE sagabox_bank.outbox_held_keys (
    key text NOT NULL,
    topic text NOT NULL,
    letter_id uuid DEFAULT gen_random_uuid() NOT NULL,
    seq bigint,
    reason text,
    attempts integer DEFAULT 0 NOT NULL,
    failed_at timestamp with time zone
);

CREATE UNLOGGED TABLE sagabox_bank.outbox_run (
    one boolean DEFAULT true NOT NULL,
    id uuid DEFAULT gen_random_uuid() NOT NULL
);

CREATE TABLE sagabox_bank.outbox_shards (
    shard integer NOT NULL,
    token bigint DEFAULT 0 NOT NULL,
    owner uuid,
    lease_until timestamp with time zone,
    wanted_by uuid,
    serving text[] DEFAULT '{}'::text[] NOT NULL,
    head bigint DEFAULT 0 NOT NULL,
    positions json NOT NULL
);

CREATE TABLE sagabox_bank.processed_steps (
    step_id text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    keep_from bigint,
    worker uuid,
    record json NOT NULL
);
ALTER TABLE ONLY sagabox_bank.processed_steps ALTER COLUMN record SET COMPRESSION lz4;

COMMENT ON COLUMN sagabox_bank.processed_steps.keep_from IS 'Milliseconds since 1970. Null while the step is unfinished';

CREATE TABLE sagabox_bank.processed_steps_horizon (
    horizon bigint NOT NULL,
    single boolean DEFAULT true NOT NULL,
    CONSTRAINT processed_steps_horizon_single_check CHECK (single)
);

CREATE SEQUENCE sagabox_bank.processed_steps_purging
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE sagabox_courier.inbox_dead (
    id text DEFAULT gen_random_uuid() NOT NULL COLLATE pg_catalog."C",
    consumer text NOT NULL,
    identity text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL,
    lane text,
    head text NOT NULL,
    payload bytea NOT NULL,
    attempts integer NOT NULL,
    reason text NOT NULL,
    dead_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
);

CREATE TABLE sagabox_courier.inbox_locks (
    consumer text NOT NULL
);

CREATE TABLE sagabox_courier.inbox_pending (
    consumer text NOT NULL,
    identity text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL,
    lane text,
    head text NOT NULL,
    payload bytea NOT NULL,
    attempts integer NOT NULL,
    seq bigint NOT NULL,
    error text,
    due_at timestamp with time zone,
    worker uuid,
    crashes integer DEFAULT 0 NOT NULL,
    suspicion integer DEFAULT 0 NOT NULL,
    watched boolean DEFAULT false NOT NULL,
    replayed boolean DEFAULT false NOT NULL,
    CONSTRAINT inbox_pending_check CHECK (((due_at IS NULL) OR (worker IS NULL)))
)
WITH (autovacuum_vacuum_scale_factor='0.02');
ALTER TABLE ONLY sagabox_courier.inbox_pending ALTER COLUMN payload SET COMPRESSION lz4;

COMMENT ON COLUMN sagabox_courier.inbox_pending.due_at IS 'Null while a worker has it, or an earlier row of its lane is pending';

ALTER TABLE sagabox_courier.inbox_pending ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sagabox_courier.inbox_pending_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE sagabox_courier.inbox_workers (
    id uuid NOT NULL,
    consumer text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

CREATE TABLE sagabox_courier.migrations (
    part text NOT NULL,
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE SEQUENCE sagabox_courier.outbox_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE SEQUENCE sagabox_courier.outbox_slot
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;

CREATE TABLE sagabox_courier.outbox (
    seq bigint DEFAULT nextval('sagabox_courier.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_courier.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
)
PARTITION BY LIST (slot);
ALTER TABLE ONLY sagabox_courier.outbox ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_courier.outbox_0 (
    seq bigint DEFAULT nextval('sagabox_courier.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_courier.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_courier.outbox_0 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_courier.outbox_1 (
    seq bigint DEFAULT nextval('sagabox_courier.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_courier.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_courier.outbox_1 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_courier.outbox_2 (
    seq bigint DEFAULT nextval('sagabox_courier.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_courier.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_courier.outbox_2 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_courier.outbox_3 (
    seq bigint DEFAULT nextval('sagabox_courier.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_courier.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_courier.outbox_3 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_courier.outbox_held (
    seq bigint NOT NULL,
    written_at timestamp with time zone NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);

CREATE TABLE sagabox_courier.outbox_held_keys (
    key text NOT NULL,
    topic text NOT NULL,
    letter_id uuid DEFAULT gen_random_uuid() NOT NULL,
    seq bigint,
    reason text,
    attempts integer DEFAULT 0 NOT NULL,
    failed_at timestamp with time zone
);

CREATE UNLOGGED TABLE sagabox_courier.outbox_run (
    one boolean DEFAULT true NOT NULL,
    id uuid DEFAULT gen_random_uuid() NOT NULL
);

CREATE TABLE sagabox_courier.outbox_shards (
    shard integer NOT NULL,
    token bigint DEFAULT 0 NOT NULL,
    owner uuid,
    lease_until timestamp with time zone,
    wanted_by uuid,
    serving text[] DEFAULT '{}'::text[] NOT NULL,
    head bigint DEFAULT 0 NOT NULL,
    positions json NOT NULL
);

CREATE TABLE sagabox_courier.processed_steps (
    step_id text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    keep_from bigint,
    worker uuid,
    record json NOT NULL
);
ALTER TABLE ONLY sagabox_courier.processed_steps ALTER COLUMN record SET COMPRESSION lz4;

COMMENT ON COLUMN sagabox_courier.processed_steps.keep_from IS 'Milliseconds since 1970. Null while the step is unfinished';

CREATE TABLE sagabox_courier.processed_steps_horizon (
    horizon bigint NOT NULL,
    single boolean DEFAULT true NOT NULL,
    CONSTRAINT processed_steps_horizon_single_check CHECK (single)
);

CREATE SEQUENCE sagabox_courier.processed_steps_purging
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE SEQUENCE sagabox_ledger.events_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE sagabox_ledger.events (
    seq bigint DEFAULT nextval('sagabox_ledger.events_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    stream text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    id text NOT NULL,
    type text NOT NULL,
    "time" text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    idempotency_key text,
    bytes integer NOT NULL,
    data json NOT NULL
);
ALTER TABLE ONLY sagabox_ledger.events ALTER COLUMN data SET COMPRESSION lz4;

COMMENT ON COLUMN sagabox_ledger.events.idempotency_key IS 'On the last event of its append';

CREATE TABLE sagabox_ledger.migrations (
    part text NOT NULL,
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE SEQUENCE sagabox_ledger.outbox_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE SEQUENCE sagabox_ledger.outbox_slot
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;

CREATE TABLE sagabox_ledger.outbox (
    seq bigint DEFAULT nextval('sagabox_ledger.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_ledger.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
)
PARTITION BY LIST (slot);
ALTER TABLE ONLY sagabox_ledger.outbox ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_ledger.outbox_0 (
    seq bigint DEFAULT nextval('sagabox_ledger.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_ledger.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_ledger.outbox_0 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_ledger.outbox_1 (
    seq bigint DEFAULT nextval('sagabox_ledger.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_ledger.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_ledger.outbox_1 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_ledger.outbox_2 (
    seq bigint DEFAULT nextval('sagabox_ledger.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_ledger.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_ledger.outbox_2 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_ledger.outbox_3 (
    seq bigint DEFAULT nextval('sagabox_ledger.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_ledger.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_ledger.outbox_3 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_ledger.outbox_held (
    seq bigint NOT NULL,
    written_at timestamp with time zone NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);

CREATE TABLE sagabox_ledger.outbox_held_keys (
    key text NOT NULL,
    topic text NOT NULL,
    letter_id uuid DEFAULT gen_random_uuid() NOT NULL,
    seq bigint,
    reason text,
    attempts integer DEFAULT 0 NOT NULL,
    failed_at timestamp with time zone
);

CREATE UNLOGGED TABLE sagabox_ledger.outbox_run (
    one boolean DEFAULT true NOT NULL,
    id uuid DEFAULT gen_random_uuid() NOT NULL
);

CREATE TABLE sagabox_ledger.outbox_shards (
    shard integer NOT NULL,
    token bigint DEFAULT 0 NOT NULL,
    owner uuid,
    lease_until timestamp with time zone,
    wanted_by uuid,
    serving text[] DEFAULT '{}'::text[] NOT NULL,
    head bigint DEFAULT 0 NOT NULL,
    positions json NOT NULL
);

CREATE TABLE sagabox_ledger.projections (
    name text NOT NULL,
    serving boolean NOT NULL,
    version integer NOT NULL,
    home text NOT NULL,
    cursor text NOT NULL,
    applied bigint DEFAULT 0 NOT NULL,
    error text
);

CREATE TABLE sagabox_ledger.snapshots (
    stream text NOT NULL COLLATE pg_catalog."C",
    reducer text NOT NULL,
    fingerprint text NOT NULL,
    version integer NOT NULL,
    state json NOT NULL
);
ALTER TABLE ONLY sagabox_ledger.snapshots ALTER COLUMN state SET COMPRESSION lz4;

CREATE TABLE sagabox_ledger.streams (
    stream text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL
)
WITH (fillfactor='80');

CREATE TABLE sagabox_listener.inbox_dead (
    id text DEFAULT gen_random_uuid() NOT NULL COLLATE pg_catalog."C",
    consumer text NOT NULL,
    identity text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL,
    lane text,
    head text NOT NULL,
    payload bytea NOT NULL,
    attempts integer NOT NULL,
    reason text NOT NULL,
    dead_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
);

CREATE TABLE sagabox_listener.inbox_locks (
    consumer text NOT NULL
);

CREATE TABLE sagabox_listener.inbox_pending (
    consumer text NOT NULL,
    identity text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL,
    lane text,
    head text NOT NULL,
    payload bytea NOT NULL,
    attempts integer NOT NULL,
    seq bigint NOT NULL,
    error text,
    due_at timestamp with time zone,
    worker uuid,
    crashes integer DEFAULT 0 NOT NULL,
    suspicion integer DEFAULT 0 NOT NULL,
    watched boolean DEFAULT false NOT NULL,
    replayed boolean DEFAULT false NOT NULL,
    CONSTRAINT inbox_pending_check CHECK (((due_at IS NULL) OR (worker IS NULL)))
)
WITH (autovacuum_vacuum_scale_factor='0.02');
ALTER TABLE ONLY sagabox_listener.inbox_pending ALTER COLUMN payload SET COMPRESSION lz4;

COMMENT ON COLUMN sagabox_listener.inbox_pending.due_at IS 'Null while a worker has it, or an earlier row of its lane is pending';

ALTER TABLE sagabox_listener.inbox_pending ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sagabox_listener.inbox_pending_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE sagabox_listener.inbox_workers (
    id uuid NOT NULL,
    consumer text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

CREATE TABLE sagabox_listener.migrations (
    part text NOT NULL,
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE sagabox_listener.processed_events (
    identity text NOT NULL COLLATE pg_catalog."C",
    sent_at bigint NOT NULL,
    keep_from bigint NOT NULL
);

CREATE TABLE sagabox_listener.processed_events_horizon (
    horizon bigint NOT NULL,
    single boolean DEFAULT true NOT NULL,
    CONSTRAINT processed_events_horizon_single_check CHECK (single)
);

CREATE SEQUENCE sagabox_listener.processed_events_purging
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE sagabox_orchestrator.business_keys (
    saga_id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C",
    created_at timestamp with time zone NOT NULL
);

CREATE TABLE sagabox_orchestrator.history (
    saga_id text NOT NULL COLLATE pg_catalog."C",
    serial integer NOT NULL,
    at timestamp with time zone NOT NULL,
    entries json NOT NULL,
    steps json
);
ALTER TABLE ONLY sagabox_orchestrator.history ALTER COLUMN entries SET COMPRESSION lz4;
ALTER TABLE ONLY sagabox_orchestrator.history ALTER COLUMN steps SET COMPRESSION lz4;

CREATE TABLE sagabox_orchestrator.inbox_dead (
    id text DEFAULT gen_random_uuid() NOT NULL COLLATE pg_catalog."C",
    consumer text NOT NULL,
    identity text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL,
    lane text,
    head text NOT NULL,
    payload bytea NOT NULL,
    attempts integer NOT NULL,
    reason text NOT NULL,
    dead_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
);

CREATE TABLE sagabox_orchestrator.inbox_locks (
    consumer text NOT NULL
);

CREATE TABLE sagabox_orchestrator.inbox_pending (
    consumer text NOT NULL,
    identity text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL,
    lane text,
    head text NOT NULL,
    payload bytea NOT NULL,
    attempts integer NOT NULL,
    seq bigint NOT NULL,
    error text,
    due_at timestamp with time zone,
    worker uuid,
    crashes integer DEFAULT 0 NOT NULL,
    suspicion integer DEFAULT 0 NOT NULL,
    watched boolean DEFAULT false NOT NULL,
    replayed boolean DEFAULT false NOT NULL,
    CONSTRAINT inbox_pending_check CHECK (((due_at IS NULL) OR (worker IS NULL)))
)
WITH (autovacuum_vacuum_scale_factor='0.02');
ALTER TABLE ONLY sagabox_orchestrator.inbox_pending ALTER COLUMN payload SET COMPRESSION lz4;

COMMENT ON COLUMN sagabox_orchestrator.inbox_pending.due_at IS 'Null while a worker has it, or an earlier row of its lane is pending';

ALTER TABLE sagabox_orchestrator.inbox_pending ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sagabox_orchestrator.inbox_pending_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE sagabox_orchestrator.inbox_workers (
    id uuid NOT NULL,
    consumer text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

CREATE TABLE sagabox_orchestrator.lock_checks (
    id bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000');

ALTER TABLE sagabox_orchestrator.lock_checks ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sagabox_orchestrator.lock_checks_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE sagabox_orchestrator.locks (
    saga_id text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    place bigint NOT NULL,
    held boolean DEFAULT false NOT NULL
);

ALTER TABLE sagabox_orchestrator.locks ALTER COLUMN place ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sagabox_orchestrator.locks_place_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE sagabox_orchestrator.mailbox (
    id bigint NOT NULL,
    saga_id text NOT NULL COLLATE pg_catalog."C",
    starts text,
    due_at timestamp with time zone NOT NULL,
    input json NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000');
ALTER TABLE ONLY sagabox_orchestrator.mailbox ALTER COLUMN input SET COMPRESSION lz4;

ALTER TABLE sagabox_orchestrator.mailbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sagabox_orchestrator.mailbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE sagabox_orchestrator.migrations (
    part text NOT NULL,
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE SEQUENCE sagabox_orchestrator.outbox_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE SEQUENCE sagabox_orchestrator.outbox_slot
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;

CREATE TABLE sagabox_orchestrator.outbox (
    seq bigint DEFAULT nextval('sagabox_orchestrator.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_orchestrator.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
)
PARTITION BY LIST (slot);
ALTER TABLE ONLY sagabox_orchestrator.outbox ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_orchestrator.outbox_0 (
    seq bigint DEFAULT nextval('sagabox_orchestrator.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_orchestrator.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_orchestrator.outbox_0 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_orchestrator.outbox_1 (
    seq bigint DEFAULT nextval('sagabox_orchestrator.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_orchestrator.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_orchestrator.outbox_1 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_orchestrator.outbox_2 (
    seq bigint DEFAULT nextval('sagabox_orchestrator.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_orchestrator.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_orchestrator.outbox_2 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_orchestrator.outbox_3 (
    seq bigint DEFAULT nextval('sagabox_orchestrator.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_orchestrator.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_orchestrator.outbox_3 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_orchestrator.outbox_held (
    seq bigint NOT NULL,
    written_at timestamp with time zone NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);

CREATE TABLE sagabox_orchestrator.outbox_held_keys (
    key text NOT NULL,
    topic text NOT NULL,
    letter_id uuid DEFAULT gen_random_uuid() NOT NULL,
    seq bigint,
    reason text,
    attempts integer DEFAULT 0 NOT NULL,
    failed_at timestamp with time zone
);

CREATE UNLOGGED TABLE sagabox_orchestrator.outbox_run (
    one boolean DEFAULT true NOT NULL,
    id uuid DEFAULT gen_random_uuid() NOT NULL
);

CREATE TABLE sagabox_orchestrator.outbox_shards (
    shard integer NOT NULL,
    token bigint DEFAULT 0 NOT NULL,
    owner uuid,
    lease_until timestamp with time zone,
    wanted_by uuid,
    serving text[] DEFAULT '{}'::text[] NOT NULL,
    head bigint DEFAULT 0 NOT NULL,
    positions json NOT NULL
);

CREATE TABLE sagabox_orchestrator.processed_events (
    identity text NOT NULL COLLATE pg_catalog."C",
    sent_at bigint NOT NULL,
    keep_from bigint NOT NULL
);

CREATE TABLE sagabox_orchestrator.processed_events_horizon (
    horizon bigint NOT NULL,
    single boolean DEFAULT true NOT NULL,
    CONSTRAINT processed_events_horizon_single_check CHECK (single)
);

CREATE SEQUENCE sagabox_orchestrator.processed_events_purging
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE sagabox_orchestrator.replicas (
    id uuid NOT NULL,
    versions text[] NOT NULL,
    seen_at timestamp with time zone NOT NULL
);

CREATE TABLE sagabox_orchestrator.saga_counts (
    saga text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    status text NOT NULL COLLATE pg_catalog."C",
    end_state text NOT NULL COLLATE pg_catalog."C",
    paused boolean NOT NULL,
    cause text,
    subject text,
    n bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000');

ALTER TABLE ONLY sagabox_orchestrator.saga_counts REPLICA IDENTITY FULL;

CREATE TABLE sagabox_orchestrator.saga_versions (
    saga text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    structure json NOT NULL
);

CREATE TABLE sagabox_orchestrator.sagas (
    id text NOT NULL COLLATE pg_catalog."C",
    saga text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    status text NOT NULL COLLATE pg_catalog."C",
    states text[] NOT NULL,
    end_state text NOT NULL COLLATE pg_catalog."C",
    paused boolean NOT NULL,
    serial integer NOT NULL,
    bytes bigint NOT NULL,
    waiting_signals integer NOT NULL,
    root_id text COLLATE pg_catalog."C",
    cause text,
    subject text,
    diagnosis json,
    wake_at timestamp with time zone,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone,
    input json,
    record json NOT NULL,
    context json
)
WITH (fillfactor='70', autovacuum_vacuum_scale_factor='0.05');
ALTER TABLE ONLY sagabox_orchestrator.sagas ALTER COLUMN input SET COMPRESSION lz4;
ALTER TABLE ONLY sagabox_orchestrator.sagas ALTER COLUMN record SET COMPRESSION lz4;
ALTER TABLE ONLY sagabox_orchestrator.sagas ALTER COLUMN context SET COMPRESSION lz4;

CREATE TABLE sagabox_orchestrator.signal_keys (
    saga_id text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE sagabox_publisher.migrations (
    part text NOT NULL,
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE SEQUENCE sagabox_publisher.outbox_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE SEQUENCE sagabox_publisher.outbox_slot
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;

CREATE TABLE sagabox_publisher.outbox (
    seq bigint DEFAULT nextval('sagabox_publisher.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_publisher.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
)
PARTITION BY LIST (slot);
ALTER TABLE ONLY sagabox_publisher.outbox ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_publisher.outbox_0 (
    seq bigint DEFAULT nextval('sagabox_publisher.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_publisher.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_publisher.outbox_0 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_publisher.outbox_1 (
    seq bigint DEFAULT nextval('sagabox_publisher.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_publisher.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_publisher.outbox_1 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_publisher.outbox_2 (
    seq bigint DEFAULT nextval('sagabox_publisher.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_publisher.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_publisher.outbox_2 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_publisher.outbox_3 (
    seq bigint DEFAULT nextval('sagabox_publisher.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_publisher.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_publisher.outbox_3 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_publisher.outbox_held (
    seq bigint NOT NULL,
    written_at timestamp with time zone NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);

CREATE TABLE sagabox_publisher.outbox_held_keys (
    key text NOT NULL,
    topic text NOT NULL,
    letter_id uuid DEFAULT gen_random_uuid() NOT NULL,
    seq bigint,
    reason text,
    attempts integer DEFAULT 0 NOT NULL,
    failed_at timestamp with time zone
);

CREATE UNLOGGED TABLE sagabox_publisher.outbox_run (
    one boolean DEFAULT true NOT NULL,
    id uuid DEFAULT gen_random_uuid() NOT NULL
);

CREATE TABLE sagabox_publisher.outbox_shards (
    shard integer NOT NULL,
    token bigint DEFAULT 0 NOT NULL,
    owner uuid,
    lease_until timestamp with time zone,
    wanted_by uuid,
    serving text[] DEFAULT '{}'::text[] NOT NULL,
    head bigint DEFAULT 0 NOT NULL,
    positions json NOT NULL
);

CREATE TABLE sagabox_stock.inbox_dead (
    id text DEFAULT gen_random_uuid() NOT NULL COLLATE pg_catalog."C",
    consumer text NOT NULL,
    identity text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL,
    lane text,
    head text NOT NULL,
    payload bytea NOT NULL,
    attempts integer NOT NULL,
    reason text NOT NULL,
    dead_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
);

CREATE TABLE sagabox_stock.inbox_locks (
    consumer text NOT NULL
);

CREATE TABLE sagabox_stock.inbox_pending (
    consumer text NOT NULL,
    identity text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL,
    lane text,
    head text NOT NULL,
    payload bytea NOT NULL,
    attempts integer NOT NULL,
    seq bigint NOT NULL,
    error text,
    due_at timestamp with time zone,
    worker uuid,
    crashes integer DEFAULT 0 NOT NULL,
    suspicion integer DEFAULT 0 NOT NULL,
    watched boolean DEFAULT false NOT NULL,
    replayed boolean DEFAULT false NOT NULL,
    CONSTRAINT inbox_pending_check CHECK (((due_at IS NULL) OR (worker IS NULL)))
)
WITH (autovacuum_vacuum_scale_factor='0.02');
ALTER TABLE ONLY sagabox_stock.inbox_pending ALTER COLUMN payload SET COMPRESSION lz4;

COMMENT ON COLUMN sagabox_stock.inbox_pending.due_at IS 'Null while a worker has it, or an earlier row of its lane is pending';

ALTER TABLE sagabox_stock.inbox_pending ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sagabox_stock.inbox_pending_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE sagabox_stock.inbox_workers (
    id uuid NOT NULL,
    consumer text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

CREATE TABLE sagabox_stock.migrations (
    part text NOT NULL,
    version integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE SEQUENCE sagabox_stock.outbox_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE SEQUENCE sagabox_stock.outbox_slot
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;

CREATE TABLE sagabox_stock.outbox (
    seq bigint DEFAULT nextval('sagabox_stock.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_stock.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
)
PARTITION BY LIST (slot);
ALTER TABLE ONLY sagabox_stock.outbox ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_stock.outbox_0 (
    seq bigint DEFAULT nextval('sagabox_stock.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_stock.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_stock.outbox_0 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_stock.outbox_1 (
    seq bigint DEFAULT nextval('sagabox_stock.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_stock.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_stock.outbox_1 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_stock.outbox_2 (
    seq bigint DEFAULT nextval('sagabox_stock.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_stock.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_stock.outbox_2 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_stock.outbox_3 (
    seq bigint DEFAULT nextval('sagabox_stock.outbox_seq'::regclass) NOT NULL,
    txid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch timestamp with time zone DEFAULT pg_postmaster_start_time() NOT NULL,
    written_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    slot smallint DEFAULT COALESCE(pg_sequence_last_value('sagabox_stock.outbox_slot'::regclass), (0)::bigint) NOT NULL,
    republished boolean DEFAULT false NOT NULL,
    specversion text DEFAULT '1.0'::text NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);
ALTER TABLE ONLY sagabox_stock.outbox_3 ALTER COLUMN payload SET COMPRESSION lz4;

CREATE TABLE sagabox_stock.outbox_held (
    seq bigint NOT NULL,
    written_at timestamp with time zone NOT NULL,
    id text NOT NULL,
    topic text NOT NULL,
    key text NOT NULL,
    type text NOT NULL,
    source text NOT NULL,
    "time" text NOT NULL,
    content_type text NOT NULL,
    data_version integer NOT NULL,
    correlation_id text,
    causation_id text,
    traceparent text,
    tracestate text,
    payload bytea NOT NULL
);

CREATE TABLE sagabox_stock.outbox_held_keys (
    key text NOT NULL,
    topic text NOT NULL,
    letter_id uuid DEFAULT gen_random_uuid() NOT NULL,
    seq bigint,
    reason text,
    attempts integer DEFAULT 0 NOT NULL,
    failed_at timestamp with time zone
);

CREATE UNLOGGED TABLE sagabox_stock.outbox_run (
    one boolean DEFAULT true NOT NULL,
    id uuid DEFAULT gen_random_uuid() NOT NULL
);

CREATE TABLE sagabox_stock.outbox_shards (
    shard integer NOT NULL,
    token bigint DEFAULT 0 NOT NULL,
    owner uuid,
    lease_until timestamp with time zone,
    wanted_by uuid,
    serving text[] DEFAULT '{}'::text[] NOT NULL,
    head bigint DEFAULT 0 NOT NULL,
    positions json NOT NULL
);

CREATE TABLE sagabox_stock.processed_steps (
    step_id text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    keep_from bigint,
    worker uuid,
    record json NOT NULL
);
ALTER TABLE ONLY sagabox_stock.processed_steps ALTER COLUMN record SET COMPRESSION lz4;

COMMENT ON COLUMN sagabox_stock.processed_steps.keep_from IS 'Milliseconds since 1970. Null while the step is unfinished';

CREATE TABLE sagabox_stock.processed_steps_horizon (
    horizon bigint NOT NULL,
    single boolean DEFAULT true NOT NULL,
    CONSTRAINT processed_steps_horizon_single_check CHECK (single)
);

CREATE SEQUENCE sagabox_stock.processed_steps_purging
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER TABLE ONLY sagabox_bank.outbox ATTACH PARTITION sagabox_bank.outbox_0 FOR VALUES IN ('0');

ALTER TABLE ONLY sagabox_bank.outbox ATTACH PARTITION sagabox_bank.outbox_1 FOR VALUES IN ('1');

ALTER TABLE ONLY sagabox_bank.outbox ATTACH PARTITION sagabox_bank.outbox_2 FOR VALUES IN ('2');

ALTER TABLE ONLY sagabox_bank.outbox ATTACH PARTITION sagabox_bank.outbox_3 FOR VALUES IN ('3');

ALTER TABLE ONLY sagabox_courier.outbox ATTACH PARTITION sagabox_courier.outbox_0 FOR VALUES IN ('0');

ALTER TABLE ONLY sagabox_courier.outbox ATTACH PARTITION sagabox_courier.outbox_1 FOR VALUES IN ('1');

ALTER TABLE ONLY sagabox_courier.outbox ATTACH PARTITION sagabox_courier.outbox_2 FOR VALUES IN ('2');

ALTER TABLE ONLY sagabox_courier.outbox ATTACH PARTITION sagabox_courier.outbox_3 FOR VALUES IN ('3');

ALTER TABLE ONLY sagabox_ledger.outbox ATTACH PARTITION sagabox_ledger.outbox_0 FOR VALUES IN ('0');

ALTER TABLE ONLY sagabox_ledger.outbox ATTACH PARTITION sagabox_ledger.outbox_1 FOR VALUES IN ('1');

ALTER TABLE ONLY sagabox_ledger.outbox ATTACH PARTITION sagabox_ledger.outbox_2 FOR VALUES IN ('2');

ALTER TABLE ONLY sagabox_ledger.outbox ATTACH PARTITION sagabox_ledger.outbox_3 FOR VALUES IN ('3');

ALTER TABLE ONLY sagabox_orchestrator.outbox ATTACH PARTITION sagabox_orchestrator.outbox_0 FOR VALUES IN ('0');

ALTER TABLE ONLY sagabox_orchestrator.outbox ATTACH PARTITION sagabox_orchestrator.outbox_1 FOR VALUES IN ('1');

ALTER TABLE ONLY sagabox_orchestrator.outbox ATTACH PARTITION sagabox_orchestrator.outbox_2 FOR VALUES IN ('2');

ALTER TABLE ONLY sagabox_orchestrator.outbox ATTACH PARTITION sagabox_orchestrator.outbox_3 FOR VALUES IN ('3');

ALTER TABLE ONLY sagabox_publisher.outbox ATTACH PARTITION sagabox_publisher.outbox_0 FOR VALUES IN ('0');

ALTER TABLE ONLY sagabox_publisher.outbox ATTACH PARTITION sagabox_publisher.outbox_1 FOR VALUES IN ('1');

ALTER TABLE ONLY sagabox_publisher.outbox ATTACH PARTITION sagabox_publisher.outbox_2 FOR VALUES IN ('2');

ALTER TABLE ONLY sagabox_publisher.outbox ATTACH PARTITION sagabox_publisher.outbox_3 FOR VALUES IN ('3');

ALTER TABLE ONLY sagabox_stock.outbox ATTACH PARTITION sagabox_stock.outbox_0 FOR VALUES IN ('0');

ALTER TABLE ONLY sagabox_stock.outbox ATTACH PARTITION sagabox_stock.outbox_1 FOR VALUES IN ('1');

ALTER TABLE ONLY sagabox_stock.outbox ATTACH PARTITION sagabox_stock.outbox_2 FOR VALUES IN ('2');

ALTER TABLE ONLY sagabox_stock.outbox ATTACH PARTITION sagabox_stock.outbox_3 FOR VALUES IN ('3');

ALTER TABLE ONLY public.effects ALTER COLUMN n SET DEFAULT nextval('public.effects_n_seq'::regclass);

INSERT INTO public.effects VALUES
	(1, 'completed', 'hold'),
	(3, 'parked', 'hold'),
	(2, 'compensated', 'hold'),
	(4, 'abandoned', 'hold'),
	(5, 'completed', 'pay'),
	(6, 'paused', 'hold'),
	(7, 'cancelled', 'hold'),
	(8, 'holder', 'hold'),
	(9, 'signalled', 'hold'),
	(10, 'parent', 'hold'),
	(11, 'compensated', 'release'),
	(12, 'heard', 'hear'),
	(13, 'compensating', 'hold'),
	(14, 'napping', 'hold'),
	(15, 'retrying', 'hold');

INSERT INTO sagabox_bank.inbox_pending OVERRIDING SYSTEM VALUE VALUES
	('bank', 'run "myjr9x7rc4c378d94c5edd0712ad-2" 0 false', 'pay', NULL, '{"id":"b24ae56d-5132-4056-96b3-08baced29ea9","topic":"sagabox.bank.commands","key":"retrying","type":"sagabox.request","source":"orchestrator","time":"2027-01-06T06:27:59.472Z","contentType":"application/json","dataVersion":1,"correlationId":"retrying","causationId":"853c933c-195f-4e7f-8634-3756373db7b4"}', '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22706179222c22736167614964223a227265747279696e67222c22737465704964223a226d796a723978377263346333373864393463356564643037313261642d32222c226973737565644174223a313739393231363837393437322c22726f756e64223a302c22696e707574223a7b226964223a227265747279696e67227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d', 1, 1, 'Down', '2027-01-06 06:28:07.544395+00', NULL, 0, 0, false, false);

INSERT INTO sagabox_bank.migrations VALUES
	('outbox', 1, '2027-01-06 06:27:59.06359+00'),
	('steps', 1, '2027-01-06 06:27:59.06359+00'),
	('inbox', 1, '2027-01-06 06:27:59.06359+00');

INSERT INTO sagabox_bank.outbox_0 VALUES
	(1, '768', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.346458+00', 0, false, '1.0', '24ef552a-a345-49c6-b8ca-5533c1203593', 'sagabox.orchestrator.replies', 'completed', 'sagabox.reply', 'bank', '2027-01-06T06:27:59.345Z', 'application/json', 1, 'completed', 'f77d88f3-5bda-4a54-a904-290b3b421f37', NULL, NULL, '\x7b226b696e64223a2272756e222c22736167614964223a22636f6d706c65746564222c22737465704964223a226d796a723978333231353537356331343934613964626237313335382d32222c22726f756e64223a302c226f7574636f6d65223a22737563636565646564227d'),
	(2, '777', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.36698+00', 0, false, '1.0', '632f7790-38e9-455b-8b44-2c40125aac43', 'sagabox.orchestrator.replies', 'parked', 'sagabox.reply', 'bank', '2027-01-06T06:27:59.365Z', 'application/json', 1, 'parked', '0352e12f-609a-4767-937d-4f6f5a2db8e0', NULL, NULL, '\x7b226b696e64223a2272756e222c22736167614964223a227061726b6564222c22737465704964223a226d796a723978343138333037333733613063346532663961343030372d32222c22726f756e64223a302c226f7574636f6d65223a226661696c6564222c226572726f72223a7b22636f6465223a226465636c696e6564227d7d'),
	(3, '777', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.367094+00', 0, false, '1.0', '6d6e10df-ac28-40ce-80ab-58f0271f625c', 'sagabox.orchestrator.replies', 'compensated', 'sagabox.reply', 'bank', '2027-01-06T06:27:59.365Z', 'application/json', 1, 'compensated', '319897d8-4e8c-42cc-9157-8d33661dbc80', NULL, NULL, '\x7b226b696e64223a2272756e222c22736167614964223a22636f6d70656e7361746564222c22737465704964223a226d796a723978336d31386462356234313763623366373030316665632d32222c22726f756e64223a302c226f7574636f6d65223a226661696c6564222c226572726f72223a7b22636f6465223a226465636c696e6564227d7d'),
	(4, '810', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.472523+00', 0, false, '1.0', '9101cb14-f2ea-4526-b49d-eec3d700847f', 'sagabox.orchestrator.replies', 'compensating', 'sagabox.reply', 'bank', '2027-01-06T06:27:59.471Z', 'application/json', 1, 'compensating', '197cb6a4-257c-4e1c-9eb8-a6bcf8a83899', NULL, NULL, '\x7b226b696e64223a2272756e222c22736167614964223a22636f6d70656e736174696e67222c22737465704964223a226d796a723978377066356637613038663437653835373233366462362d32222c22726f756e64223a302c226f7574636f6d65223a226661696c6564222c226572726f72223a7b22636f6465223a226465636c696e6564227d7d'),
	(5, '815', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.479778+00', 0, false, '1.0', '7aeb81c7-3342-4662-a31b-c334cb79f1a7', 'sagabox.orchestrator.replies', 'retrying', 'sagabox.reply', 'bank', '2027-01-06T06:27:59.478Z', 'application/json', 1, 'retrying', 'b24ae56d-5132-4056-96b3-08baced29ea9', NULL, NULL, '\x7b226b696e64223a2272756e222c22736167614964223a227265747279696e67222c22737465704964223a226d796a723978377263346333373864393463356564643037313261642d32222c22726f756e64223a302c226f7574636f6d65223a227265747279696e67222c22617474656d7074223a312c226d657373616765223a22446f776e227d');

INSERT INTO sagabox_bank.outbox_run VALUES
	(true, '47f8a2db-ca3c-4ba5-9468-92b240dfcb84');

INSERT INTO sagabox_bank.outbox_shards VALUES
	(0, 2, NULL, '2027-01-06 06:28:04.011675+00', NULL, '{}', 5, '[{"cursor":"1799216878965769/823:823:/5","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(1, 2, NULL, '2027-01-06 06:28:04.011754+00', NULL, '{}', 5, '[{"cursor":"1799216878965769/823:823:/5","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(2, 2, NULL, '2027-01-06 06:28:04.011757+00', NULL, '{}', 5, '[{"cursor":"1799216878965769/823:823:/5","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(3, 2, NULL, '2027-01-06 06:28:04.01176+00', NULL, '{}', 5, '[{"cursor":"1799216878965769/823:823:/5","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]');

INSERT INTO sagabox_bank.processed_steps VALUES
	('myjr9x3215575c1494a9dbb71358-2', 1799216879339, 1799216879327, NULL, '{"state":"succeeded","tries":{"round":0,"attempts":0},"flights":1,"unsure":[1],"caller":{"secret":"ae6a75e8e17c4b60b64b2e2ac59c5140","request":{"kind":"run","sagaId":"completed","stepId":"myjr9x3215575c1494a9dbb71358-2","round":0,"command":"pay","issuedAt":1799216879327,"replyTo":"sagabox.orchestrator.replies"},"lineage":{"correlationId":"completed","causationId":"f77d88f3-5bda-4a54-a904-290b3b421f37"},"effect":"compensable"},"ended":1}'),
	('myjr9x418307373a0c4e2f9a4007-2', 1799216879362, 1799216879343, NULL, '{"state":"failed","error":{"code":"declined"},"tries":{"round":0,"attempts":0},"flights":1,"unsure":[],"caller":{"secret":"c42cb91a488e4b0f8ed5d3e0835d4386","request":{"kind":"run","sagaId":"parked","stepId":"myjr9x418307373a0c4e2f9a4007-2","round":0,"command":"pay","issuedAt":1799216879343,"replyTo":"sagabox.orchestrator.replies"},"lineage":{"correlationId":"parked","causationId":"0352e12f-609a-4767-937d-4f6f5a2db8e0"},"effect":"compensable"},"ended":1}'),
	('myjr9x3m18db5b417cb3f7001fec-2', 1799216879363, 1799216879343, NULL, '{"state":"failed","error":{"code":"declined"},"tries":{"round":0,"attempts":0},"flights":1,"unsure":[],"caller":{"secret":"011e8b7fdc584fd39b963b37717c4161","request":{"kind":"run","sagaId":"compensated","stepId":"myjr9x3m18db5b417cb3f7001fec-2","round":0,"command":"pay","issuedAt":1799216879343,"replyTo":"sagabox.orchestrator.replies"},"lineage":{"correlationId":"compensated","causationId":"319897d8-4e8c-42cc-9157-8d33661dbc80"},"effect":"compensable"},"ended":1}'),
	('myjr9x7pf5f7a08f47e857236db6-2', 1799216879471, 1799216879465, NULL, '{"state":"failed","error":{"code":"declined"},"tries":{"round":0,"attempts":0},"flights":1,"unsure":[],"caller":{"secret":"83704af5e77841bca2082399072f16ec","request":{"kind":"run","sagaId":"compensating","stepId":"myjr9x7pf5f7a08f47e857236db6-2","round":0,"command":"pay","issuedAt":1799216879465,"replyTo":"sagabox.orchestrator.replies"},"lineage":{"correlationId":"compensating","causationId":"197cb6a4-257c-4e1c-9eb8-a6bcf8a83899"},"effect":"compensable"},"ended":1}'),
	('myjr9x7rc4c378d94c5edd0712ad-2', 1799216879477, NULL, NULL, '{"tries":{"round":0,"attempts":1,"retryAt":1799216887539,"lastError":"Down"},"flights":1,"unsure":[1],"caller":{"secret":"a1ba3dbf91d64396954a4efee2f194db","request":{"kind":"run","sagaId":"retrying","stepId":"myjr9x7rc4c378d94c5edd0712ad-2","round":0,"command":"pay","issuedAt":1799216879472,"replyTo":"sagabox.orchestrator.replies","input":{"id":"retrying"}},"lineage":{"correlationId":"retrying","causationId":"b24ae56d-5132-4056-96b3-08baced29ea9"},"effect":"compensable"},"ended":1}');

INSERT INTO sagabox_bank.processed_steps_horizon VALUES
	(0, true);

INSERT INTO sagabox_courier.migrations VALUES
	('outbox', 1, '2027-01-06 06:27:59.06394+00'),
	('steps', 1, '2027-01-06 06:27:59.06394+00'),
	('inbox', 1, '2027-01-06 06:27:59.06394+00');

INSERT INTO sagabox_courier.outbox_run VALUES
	(true, '1f0fa07a-e25a-47c0-9379-4c1553178a63');

INSERT INTO sagabox_courier.outbox_shards VALUES
	(0, 2, NULL, '2027-01-06 06:28:03.791962+00', NULL, '{"sagabox.orchestrator.replies orchestrator.replies","sagabox.bank.commands bank","sagabox.stock.commands stock","news listener.events"}', 0, '[{"cursor":"1799216878965769/753:753:/0","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(1, 2, NULL, '2027-01-06 06:28:03.792031+00', NULL, '{"sagabox.orchestrator.replies orchestrator.replies","sagabox.bank.commands bank","sagabox.stock.commands stock","news listener.events"}', 0, '[{"cursor":"1799216878965769/753:753:/0","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(2, 2, NULL, '2027-01-06 06:28:03.792035+00', NULL, '{"sagabox.orchestrator.replies orchestrator.replies","sagabox.bank.commands bank","sagabox.stock.commands stock","news listener.events"}', 0, '[{"cursor":"1799216878965769/753:753:/0","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(3, 2, NULL, '2027-01-06 06:28:03.792037+00', NULL, '{"sagabox.orchestrator.replies orchestrator.replies","sagabox.bank.commands bank","sagabox.stock.commands stock","news listener.events"}', 0, '[{"cursor":"1799216878965769/753:753:/0","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]');

INSERT INTO sagabox_courier.processed_steps_horizon VALUES
	(0, true);

INSERT INTO sagabox_ledger.events VALUES
	(1, '830', '2027-01-06 06:27:58.965769+00', 'account', 1, '412a3bde-134e-47f1-94b1-69d829ad7577', 'Entered', '2027-01-06T06:27:59.516Z', 1, NULL, NULL, NULL, 16, '{"what":"enter"}');

INSERT INTO sagabox_ledger.migrations VALUES
	('outbox', 1, '2027-01-06 06:27:59.078171+00'),
	('events', 1, '2027-01-06 06:27:59.078171+00');

INSERT INTO sagabox_ledger.outbox_0 VALUES
	(1, '830', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.520694+00', 0, false, '1.0', '412a3bde-134e-47f1-94b1-69d829ad7577', 'news', 'account', 'Entered', 'ledger', '2027-01-06T06:27:59.516Z', 'application/json', 1, NULL, NULL, NULL, NULL, '\x7b2277686174223a22656e746572227d');

INSERT INTO sagabox_ledger.outbox_run VALUES
	(true, 'ac19a3f3-0c32-4f43-9b57-7976d8751a89');

INSERT INTO sagabox_ledger.outbox_shards VALUES
	(0, 2, NULL, '2027-01-06 06:28:04.009494+00', NULL, '{}', 0, '[{"cursor":"1799216878965769/822:822:/0","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(1, 2, NULL, '2027-01-06 06:28:04.009565+00', NULL, '{}', 0, '[{"cursor":"1799216878965769/822:822:/0","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(2, 2, NULL, '2027-01-06 06:28:04.00957+00', NULL, '{}', 0, '[{"cursor":"1799216878965769/822:822:/0","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(3, 2, NULL, '2027-01-06 06:28:04.009573+00', NULL, '{}', 0, '[{"cursor":"1799216878965769/822:822:/0","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]');

INSERT INTO sagabox_ledger.streams VALUES
	('account', 1);

INSERT INTO sagabox_listener.inbox_dead VALUES
	('3ea51b63-97d2-4445-b347-b2f625582e48', 'listener.events', 'news publisher 2a266470-f310-46db-8087-9895a8b6265c', 'news', 'news dead', '{"id":"2a266470-f310-46db-8087-9895a8b6265c","topic":"news","key":"dead","type":"Told","source":"publisher","time":"2027-01-06T06:27:59.437Z","contentType":"application/json","dataVersion":1}', '\x7b2277686174223a2268656172227d', 1, 'The handler refused it: refused', '2027-01-06 06:27:59.450129+00');

INSERT INTO sagabox_listener.inbox_locks VALUES
	('listener.events');

INSERT INTO sagabox_listener.inbox_pending OVERRIDING SYSTEM VALUE VALUES
	('listener.events', 'news publisher d5008e21-7079-4def-ae84-cb0a6ec916b5', 'news', 'news retried', '{"id":"d5008e21-7079-4def-ae84-cb0a6ec916b5","topic":"news","key":"retried","type":"Told","source":"publisher","time":"2027-01-06T06:27:59.469Z","contentType":"application/json","dataVersion":1}', '\x7b2277686174223a2268656172227d', 1, 1, 'Down', '2027-01-06 06:28:09.831992+00', NULL, 0, 0, false, false),
	('listener.events', 'news publisher c8c2eb97-1d89-4076-bbeb-aafc8eef3f75', 'news', 'news retried', '{"id":"c8c2eb97-1d89-4076-bbeb-aafc8eef3f75","topic":"news","key":"retried","type":"Told","source":"publisher","time":"2027-01-06T06:27:59.473Z","contentType":"application/json","dataVersion":1}', '\x7b2277686174223a2268656172206d6f7265227d', 0, 2, NULL, NULL, NULL, 0, 0, false, false);

INSERT INTO sagabox_listener.migrations VALUES
	('subscriber', 1, '2027-01-06 06:27:59.068066+00'),
	('inbox', 1, '2027-01-06 06:27:59.068066+00');

INSERT INTO sagabox_listener.processed_events VALUES
	('news publisher 20cd5085-5dcf-4558-9647-648659001b8c', 1799216879434, 1799216879447);

INSERT INTO sagabox_listener.processed_events_horizon VALUES
	(0, true);

INSERT INTO sagabox_orchestrator.business_keys VALUES
	('completed', 'reference', 'completed', '2027-01-06 06:27:59.295+00'),
	('compensated', 'reference', 'compensated', '2027-01-06 06:27:59.319+00'),
	('parked', 'reference', 'parked', '2027-01-06 06:27:59.329+00'),
	('abandoned', 'reference', 'abandoned', '2027-01-06 06:27:59.331+00'),
	('paused', 'reference', 'paused', '2027-01-06 06:27:59.334+00'),
	('cancelled', 'reference', 'cancelled', '2027-01-06 06:27:59.341+00'),
	('holder', 'reference', 'holder', '2027-01-06 06:27:59.347+00'),
	('queued', 'reference', 'queued', '2027-01-06 06:27:59.352+00'),
	('signalled', 'reference', 'signalled', '2027-01-06 06:27:59.363+00'),
	('parent', 'reference', 'parent', '2027-01-06 06:27:59.373+00'),
	('compensating', 'reference', 'compensating', '2027-01-06 06:27:59.461+00'),
	('retrying', 'reference', 'retrying', '2027-01-06 06:27:59.464+00'),
	('napping', 'reference', 'napping', '2027-01-06 06:27:59.466+00'),
	('unsent', 'reference', 'unsent', '2027-01-06 06:27:59.512+00');

INSERT INTO sagabox_orchestrator.history VALUES
	('completed', 1, '2027-01-06 06:27:59.295+00', '[{"type":"started"},{"type":"state_entered","state":"holding"},{"type":"step_sent","step":0}]', '[{"index":0,"name":"hold","state":"holding","invokeId":"0.(machine).holding","participant":"stock","command":"hold","effect":"compensable","status":"running","awaited":true,"input":{"id":"completed"},"startedAt":1799216879295,"issuedAt":1799216879295,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879295,"sends":1,"sendAt":1799216894295}}]'),
	('compensated', 1, '2027-01-06 06:27:59.319+00', '[{"type":"started"},{"type":"state_entered","state":"holding"},{"type":"step_sent","step":0}]', '[{"index":0,"name":"hold","state":"holding","invokeId":"0.(machine).holding","participant":"stock","command":"hold","effect":"compensable","status":"running","awaited":true,"input":{"id":"compensated","declined":true},"startedAt":1799216879319,"issuedAt":1799216879319,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879319,"sends":1,"sendAt":1799216894319}}]'),
	('completed', 2, '2027-01-06 06:27:59.327+00', '[{"type":"step_succeeded","step":0},{"type":"state_entered","state":"paying"},{"type":"step_sent","step":1}]', '[{"index":0,"status":"succeeded","awaited":false,"output":{"ticket":"completed"},"order":1,"settledAt":1799216879327},{"index":1,"name":"pay","state":"paying","invokeId":"0.(machine).paying","participant":"bank","command":"pay","effect":"compensable","status":"running","awaited":true,"input":{"id":"completed"},"startedAt":1799216879327,"issuedAt":1799216879327,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879327,"sends":1,"sendAt":1799216894327}}]'),
	('parked', 1, '2027-01-06 06:27:59.329+00', '[{"type":"started"},{"type":"state_entered","state":"holding"},{"type":"step_sent","step":0}]', '[{"index":0,"name":"hold","state":"holding","invokeId":"0.(machine).holding","participant":"stock","command":"hold","effect":"compensable","status":"running","awaited":true,"input":{"id":"parked","declined":true},"startedAt":1799216879329,"issuedAt":1799216879329,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879329,"sends":1,"sendAt":1799216894329}}]'),
	('abandoned', 1, '2027-01-06 06:27:59.331+00', '[{"type":"started"},{"type":"state_entered","state":"holding"},{"type":"step_sent","step":0}]', '[{"index":0,"name":"hold","state":"holding","invokeId":"0.(machine).holding","participant":"stock","command":"hold","effect":"compensable","status":"running","awaited":true,"input":{"id":"abandoned","via":"waiting"},"startedAt":1799216879331,"issuedAt":1799216879331,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879331,"sends":1,"sendAt":1799216894331}}]'),
	('paused', 1, '2027-01-06 06:27:59.334+00', '[{"type":"started"},{"type":"state_entered","state":"holding"},{"type":"step_sent","step":0}]', '[{"index":0,"name":"hold","state":"holding","invokeId":"0.(machine).holding","participant":"stock","command":"hold","effect":"compensable","status":"running","awaited":true,"input":{"id":"paused","via":"waiting"},"startedAt":1799216879334,"issuedAt":1799216879334,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879334,"sends":1,"sendAt":1799216894334}}]'),
	('cancelled', 1, '2027-01-06 06:27:59.341+00', '[{"type":"started"},{"type":"state_entered","state":"holding"},{"type":"step_sent","step":0}]', '[{"index":0,"name":"hold","state":"holding","invokeId":"0.(machine).holding","participant":"stock","command":"hold","effect":"compensable","status":"running","awaited":true,"input":{"id":"cancelled","via":"waiting"},"startedAt":1799216879341,"issuedAt":1799216879341,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879341,"sends":1,"sendAt":1799216894341}}]'),
	('parked', 2, '2027-01-06 06:27:59.343+00', '[{"type":"step_succeeded","step":0},{"type":"state_entered","state":"paying"},{"type":"step_sent","step":1}]', '[{"index":0,"status":"succeeded","awaited":false,"output":{"ticket":"parked"},"order":1,"settledAt":1799216879343},{"index":1,"name":"pay","state":"paying","invokeId":"0.(machine).paying","participant":"bank","command":"pay","effect":"compensable","status":"running","awaited":true,"input":{"id":"parked","declined":true},"startedAt":1799216879343,"issuedAt":1799216879343,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879343,"sends":1,"sendAt":1799216894343}}]'),
	('compensated', 2, '2027-01-06 06:27:59.343+00', '[{"type":"step_succeeded","step":0},{"type":"state_entered","state":"paying"},{"type":"step_sent","step":1}]', '[{"index":0,"status":"succeeded","awaited":false,"output":{"ticket":"compensated"},"order":1,"settledAt":1799216879343},{"index":1,"name":"pay","state":"paying","invokeId":"0.(machine).paying","participant":"bank","command":"pay","effect":"compensable","status":"running","awaited":true,"input":{"id":"compensated","declined":true},"startedAt":1799216879343,"issuedAt":1799216879343,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879343,"sends":1,"sendAt":1799216894343}}]'),
	('abandoned', 2, '2027-01-06 06:27:59.344+00', '[{"type":"step_succeeded","step":0},{"type":"state_entered","state":"waiting"}]', '[{"index":0,"status":"succeeded","awaited":false,"output":{"ticket":"abandoned"},"order":1,"settledAt":1799216879344}]'),
	('holder', 1, '2027-01-06 06:27:59.347+00', '[{"type":"started"},{"type":"lock_requested","key":"one"}]', NULL),
	('queued', 1, '2027-01-06 06:27:59.352+00', '[{"type":"started"},{"type":"lock_requested","key":"one"}]', NULL),
	('holder', 2, '2027-01-06 06:27:59.358+00', '[{"type":"lock_granted","key":"one"},{"type":"state_entered","state":"holding"},{"type":"step_sent","step":0}]', '[{"index":0,"name":"hold","state":"holding","invokeId":"0.(machine).holding","participant":"stock","command":"hold","effect":"compensable","status":"running","awaited":true,"input":{"id":"holder","via":"waiting","lock":"one"},"startedAt":1799216879358,"issuedAt":1799216879358,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879358,"sends":1,"sendAt":1799216894358}}]'),
	('completed', 3, '2027-01-06 06:27:59.359+00', '[{"type":"step_succeeded","step":1},{"type":"state_entered","state":"done"},{"type":"completed"}]', '[{"index":1,"status":"succeeded","awaited":false,"order":2,"settledAt":1799216879359}]'),
	('signalled', 1, '2027-01-06 06:27:59.363+00', '[{"type":"started"},{"type":"state_entered","state":"holding"},{"type":"step_sent","step":0}]', '[{"index":0,"name":"hold","state":"holding","invokeId":"0.(machine).holding","participant":"stock","command":"hold","effect":"compensable","status":"running","awaited":true,"input":{"id":"signalled","via":"posting"},"startedAt":1799216879363,"issuedAt":1799216879363,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879363,"sends":1,"sendAt":1799216894363}}]'),
	('paused', 2, '2027-01-06 06:27:59.367+00', '[{"type":"step_succeeded","step":0},{"type":"state_entered","state":"waiting"}]', '[{"index":0,"status":"succeeded","awaited":false,"output":{"ticket":"paused"},"order":1,"settledAt":1799216879367}]'),
	('cancelled', 2, '2027-01-06 06:27:59.368+00', '[{"type":"step_succeeded","step":0},{"type":"state_entered","state":"waiting"}]', '[{"index":0,"status":"succeeded","awaited":false,"output":{"ticket":"cancelled"},"order":1,"settledAt":1799216879368}]'),
	('holder', 3, '2027-01-06 06:27:59.388+00', '[{"type":"step_succeeded","step":0},{"type":"state_entered","state":"waiting"}]', '[{"index":0,"status":"succeeded","awaited":false,"output":{"ticket":"holder"},"order":1,"settledAt":1799216879388}]'),
	('compensated', 4, '2027-01-06 06:27:59.392+00', '[{"type":"step_undone","step":0},{"type":"compensated"}]', '[{"index":0,"status":"undone","settledAt":1799216879392}]'),
	('parent', 1, '2027-01-06 06:27:59.373+00', '[{"type":"started"},{"type":"state_entered","state":"holding"},{"type":"step_sent","step":0}]', '[{"index":0,"name":"hold","state":"holding","invokeId":"0.(machine).holding","participant":"stock","command":"hold","effect":"compensable","status":"running","awaited":true,"input":{"id":"parent","via":"delegating"},"startedAt":1799216879373,"issuedAt":1799216879373,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879373,"sends":1,"sendAt":1799216894373}}]'),
	('unsent', 1, '2027-01-06 06:27:59.512+00', '[{"type":"started"},{"type":"state_entered","state":"holding"},{"type":"step_sent","step":0}]', '[{"index":0,"name":"hold","state":"holding","invokeId":"0.(machine).holding","participant":"stock","command":"hold","effect":"compensable","status":"running","awaited":true,"input":{"id":"unsent"},"startedAt":1799216879512,"issuedAt":1799216879512,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879512,"sends":1,"sendAt":1799216894512}}]'),
	('parked', 3, '2027-01-06 06:27:59.376+00', '[{"type":"step_failed","step":1,"error":{"code":"declined"}},{"type":"compensating","failure":{"code":"declined"}},{"type":"undo_sent","step":0}]', '[{"index":0,"status":"undoing","unset":["settledAt"],"undoIssuedAt":1799216879376,"request":{"kind":"undo","since":1799216879376,"sends":1,"sendAt":1799216894376}},{"index":1,"status":"failed","awaited":false,"unwanted":true,"error":{"code":"declined"},"settledAt":1799216879376}]'),
	('compensated', 3, '2027-01-06 06:27:59.376+00', '[{"type":"step_failed","step":1,"error":{"code":"declined"}},{"type":"compensating","failure":{"code":"declined"}},{"type":"undo_sent","step":0}]', '[{"index":0,"status":"undoing","unset":["settledAt"],"undoIssuedAt":1799216879376,"request":{"kind":"undo","since":1799216879376,"sends":1,"sendAt":1799216894376}},{"index":1,"status":"failed","awaited":false,"unwanted":true,"error":{"code":"declined"},"settledAt":1799216879376}]'),
	('compensating', 3, '2027-01-06 06:27:59.475+00', '[{"type":"step_failed","step":1,"error":{"code":"declined"}},{"type":"compensating","failure":{"code":"declined"}},{"type":"undo_sent","step":0}]', '[{"index":0,"status":"undoing","unset":["settledAt"],"undoIssuedAt":1799216879475,"request":{"kind":"undo","since":1799216879475,"sends":1,"sendAt":1799216894475}},{"index":1,"status":"failed","awaited":false,"unwanted":true,"error":{"code":"declined"},"settledAt":1799216879475}]'),
	('signalled', 2, '2027-01-06 06:27:59.388+00', '[{"type":"step_succeeded","step":0},{"type":"state_entered","state":"posting"},{"type":"step_sent","step":1}]', '[{"index":0,"status":"succeeded","awaited":false,"output":{"ticket":"signalled"},"order":1,"settledAt":1799216879388},{"index":1,"name":"post","state":"posting","invokeId":"0.(machine).posting","participant":"courier","command":"post","effect":"compensable","status":"running","awaited":true,"input":{"id":"signalled","via":"posting"},"startedAt":1799216879388,"issuedAt":1799216879388,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879388,"sends":1,"sendAt":1799216894388}}]'),
	('parent', 2, '2027-01-06 06:27:59.389+00', '[{"type":"step_succeeded","step":0},{"type":"state_entered","state":"delegating"},{"type":"step_sent","step":1}]', '[{"index":0,"status":"succeeded","awaited":false,"output":{"ticket":"parent"},"order":1,"settledAt":1799216879389},{"index":1,"name":"errand","state":"delegating","invokeId":"0.(machine).delegating","participant":"saga:errand","command":"errand","effect":"compensable","childVersion":1,"status":"running","awaited":true,"input":{"id":"parent","via":"delegating"},"startedAt":1799216879389,"issuedAt":1799216879389,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879389,"sends":1,"sendAt":1799216894389}}]'),
	('myjr9x59d53cd35cf5559b075be5-2', 1, '2027-01-06 06:27:59.4+00', '[{"type":"started"},{"type":"state_entered","state":"posting"},{"type":"step_sent","step":0}]', '[{"index":0,"name":"post","state":"posting","invokeId":"0.(machine).posting","participant":"courier","command":"post","effect":"compensable","status":"running","awaited":true,"input":{"id":"parent","via":"delegating"},"startedAt":1799216879400,"issuedAt":1799216879400,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879400,"sends":1,"sendAt":1799216894400}}]'),
	('abandoned', 3, '2027-01-06 06:27:59.423+00', '[{"type":"operator","action":"abandon","by":"on-call","reason":"For the dump"},{"type":"abandoned","remaining":[0]}]', NULL),
	('paused', 3, '2027-01-06 06:27:59.425+00', '[{"type":"operator","action":"pause","by":"on-call","reason":"For the dump"}]', NULL),
	('paused', 4, '2027-01-06 06:27:59.431+00', '[{"type":"signal_received","signal":{"type":"go"},"key":"once"}]', NULL),
	('signalled', 3, '2027-01-06 06:27:59.433+00', '[{"type":"signal_received","signal":{"type":"go"},"key":"once"}]', NULL),
	('retrying', 1, '2027-01-06 06:27:59.464+00', '[{"type":"started"},{"type":"state_entered","state":"holding"},{"type":"step_sent","step":0}]', '[{"index":0,"name":"hold","state":"holding","invokeId":"0.(machine).holding","participant":"stock","command":"hold","effect":"compensable","status":"running","awaited":true,"input":{"id":"retrying"},"startedAt":1799216879464,"issuedAt":1799216879464,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879464,"sends":1,"sendAt":1799216894464}}]'),
	('napping', 1, '2027-01-06 06:27:59.466+00', '[{"type":"started"},{"type":"state_entered","state":"holding"},{"type":"step_sent","step":0}]', '[{"index":0,"name":"hold","state":"holding","invokeId":"0.(machine).holding","participant":"stock","command":"hold","effect":"compensable","status":"running","awaited":true,"input":{"id":"napping","via":"napping"},"startedAt":1799216879466,"issuedAt":1799216879466,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879466,"sends":1,"sendAt":1799216894466}}]'),
	('parked', 4, '2027-01-06 06:27:59.392+00', '[{"type":"undo_failed","step":0,"error":{"code":"refused"}},{"type":"parked","cause":"undo_failed","message":"stock gave up undoing step \"hold\" (refused).","step":0}]', '[{"index":0,"status":"undo_failed","error":{"code":"refused"},"settledAt":1799216879392}]'),
	('compensating', 1, '2027-01-06 06:27:59.461+00', '[{"type":"started"},{"type":"state_entered","state":"holding"},{"type":"step_sent","step":0}]', '[{"index":0,"name":"hold","state":"holding","invokeId":"0.(machine).holding","participant":"stock","command":"hold","effect":"compensable","status":"running","awaited":true,"input":{"id":"compensating","declined":true},"startedAt":1799216879461,"issuedAt":1799216879461,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879461,"sends":1,"sendAt":1799216894461}}]'),
	('compensating', 2, '2027-01-06 06:27:59.465+00', '[{"type":"step_succeeded","step":0},{"type":"state_entered","state":"paying"},{"type":"step_sent","step":1}]', '[{"index":0,"status":"succeeded","awaited":false,"output":{"ticket":"compensating"},"order":1,"settledAt":1799216879465},{"index":1,"name":"pay","state":"paying","invokeId":"0.(machine).paying","participant":"bank","command":"pay","effect":"compensable","status":"running","awaited":true,"input":{"id":"compensating","declined":true},"startedAt":1799216879465,"issuedAt":1799216879465,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879465,"sends":1,"sendAt":1799216894465}}]'),
	('compensating', 4, '2027-01-06 06:27:59.491+00', '[{"type":"attempt_failed","step":0,"kind":"undo","attempt":1,"message":"Down"}]', '[{"index":0,"request":{"kind":"undo","since":1799216879475,"sends":1,"sendAt":1799216894491,"trouble":{"attempt":1,"message":"Down"}}}]'),
	('retrying', 2, '2027-01-06 06:27:59.472+00', '[{"type":"step_succeeded","step":0},{"type":"state_entered","state":"paying"},{"type":"step_sent","step":1}]', '[{"index":0,"status":"succeeded","awaited":false,"output":{"ticket":"retrying"},"order":1,"settledAt":1799216879472},{"index":1,"name":"pay","state":"paying","invokeId":"0.(machine).paying","participant":"bank","command":"pay","effect":"compensable","status":"running","awaited":true,"input":{"id":"retrying"},"startedAt":1799216879472,"issuedAt":1799216879472,"stuckAfterMs":60000,"resendAfterMs":15000,"round":0,"request":{"kind":"run","since":1799216879472,"sends":1,"sendAt":1799216894472}}]'),
	('napping', 2, '2027-01-06 06:27:59.472+00', '[{"type":"step_succeeded","step":0},{"type":"state_entered","state":"napping"}]', '[{"index":0,"status":"succeeded","awaited":false,"output":{"ticket":"napping"},"order":1,"settledAt":1799216879472}]'),
	('retrying', 3, '2027-01-06 06:27:59.485+00', '[{"type":"attempt_failed","step":1,"kind":"run","attempt":1,"message":"Down"}]', '[{"index":1,"request":{"kind":"run","since":1799216879472,"sends":1,"sendAt":1799216894485,"trouble":{"attempt":1,"message":"Down"}}}]');

INSERT INTO sagabox_orchestrator.locks OVERRIDING SYSTEM VALUE VALUES
	('holder', 'one', 1, true),
	('queued', 'one', 2, false);

INSERT INTO sagabox_orchestrator.migrations VALUES
	('outbox', 1, '2027-01-06 06:27:59.077849+00'),
	('sagas', 1, '2027-01-06 06:27:59.077849+00'),
	('inbox', 1, '2027-01-06 06:27:59.077849+00'),
	('subscriber', 1, '2027-01-06 06:27:59.077849+00');

INSERT INTO sagabox_orchestrator.outbox_0 VALUES
	(1, '754', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.30721+00', 0, false, '1.0', '12383fad-c337-4136-b424-4f9ebb90b48c', 'sagabox.stock.commands', 'completed', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.295Z', 'application/json', 1, 'completed', NULL, NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22686f6c64222c22736167614964223a22636f6d706c65746564222c22737465704964223a226d796a723978333231353537356331343934613964626237313335382d31222c226973737565644174223a313739393231363837393239352c22726f756e64223a302c22696e707574223a7b226964223a22636f6d706c65746564227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(2, '756', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.323501+00', 0, false, '1.0', '6f57ff12-7ae8-4ab1-9dda-28a7c35e0b77', 'sagabox.stock.commands', 'compensated', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.319Z', 'application/json', 1, 'compensated', NULL, NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22686f6c64222c22736167614964223a22636f6d70656e7361746564222c22737465704964223a226d796a723978336d31386462356234313763623366373030316665632d31222c226973737565644174223a313739393231363837393331392c22726f756e64223a302c22696e707574223a7b226964223a22636f6d70656e7361746564222c226465636c696e6564223a747275657d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(3, '757', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.329951+00', 0, false, '1.0', 'f77d88f3-5bda-4a54-a904-290b3b421f37', 'sagabox.bank.commands', 'completed', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.327Z', 'application/json', 1, 'completed', '0369e02f-b2fd-486e-b7a3-6dae614213b9', NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22706179222c22736167614964223a22636f6d706c65746564222c22737465704964223a226d796a723978333231353537356331343934613964626237313335382d32222c226973737565644174223a313739393231363837393332372c22726f756e64223a302c22696e707574223a7b226964223a22636f6d706c65746564227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(4, '758', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.330876+00', 0, false, '1.0', '7927e666-301c-4e6b-b412-54e679b94aca', 'sagabox.stock.commands', 'parked', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.329Z', 'application/json', 1, 'parked', NULL, NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22686f6c64222c22736167614964223a227061726b6564222c22737465704964223a226d796a723978343138333037333733613063346532663961343030372d31222c226973737565644174223a313739393231363837393332392c22726f756e64223a302c22696e707574223a7b226964223a227061726b6564222c226465636c696e6564223a747275657d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(5, '759', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.332289+00', 0, false, '1.0', '880522b4-b829-4557-aef8-1038f4a7a35d', 'sagabox.stock.commands', 'abandoned', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.331Z', 'application/json', 1, 'abandoned', NULL, NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22686f6c64222c22736167614964223a226162616e646f6e6564222c22737465704964223a226d796a723978343365653038346132373936313339623330313861632d31222c226973737565644174223a313739393231363837393333312c22726f756e64223a302c22696e707574223a7b226964223a226162616e646f6e6564222c22766961223a2277616974696e67227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(6, '762', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.338189+00', 0, false, '1.0', '47ce8f94-9146-43fa-af71-5c1abca49269', 'sagabox.stock.commands', 'paused', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.334Z', 'application/json', 1, 'paused', NULL, NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22686f6c64222c22736167614964223a22706175736564222c22737465704964223a226d796a723978343633373038633465303965656162666632383733612d31222c226973737565644174223a313739393231363837393333342c22726f756e64223a302c22696e707574223a7b226964223a22706175736564222c22766961223a2277616974696e67227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(7, '765', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.343535+00', 0, false, '1.0', '12ccc1af-ba00-4a24-8c5a-5cd87c8328ca', 'sagabox.stock.commands', 'cancelled', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.341Z', 'application/json', 1, 'cancelled', NULL, NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22686f6c64222c22736167614964223a2263616e63656c6c6564222c22737465704964223a226d796a723978346434396164303065613963356336386363616163392d31222c226973737565644174223a313739393231363837393334312c22726f756e64223a302c22696e707574223a7b226964223a2263616e63656c6c6564222c22766961223a2277616974696e67227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(8, '767', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.345767+00', 0, false, '1.0', '0352e12f-609a-4767-937d-4f6f5a2db8e0', 'sagabox.bank.commands', 'parked', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.343Z', 'application/json', 1, 'parked', '6e1b73b2-3c72-403c-aaf5-869457820199', NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22706179222c22736167614964223a227061726b6564222c22737465704964223a226d796a723978343138333037333733613063346532663961343030372d32222c226973737565644174223a313739393231363837393334332c22726f756e64223a302c22696e707574223a7b226964223a227061726b6564222c226465636c696e6564223a747275657d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(9, '767', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.345783+00', 0, false, '1.0', '319897d8-4e8c-42cc-9157-8d33661dbc80', 'sagabox.bank.commands', 'compensated', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.343Z', 'application/json', 1, 'compensated', 'c04064a0-4d6d-43b5-9074-e8b42e241dfe', NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22706179222c22736167614964223a22636f6d70656e7361746564222c22737465704964223a226d796a723978336d31386462356234313763623366373030316665632d32222c226973737565644174223a313739393231363837393334332c22726f756e64223a302c22696e707574223a7b226964223a22636f6d70656e7361746564222c226465636c696e6564223a747275657d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(10, '774', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.362772+00', 0, false, '1.0', '5360885f-4732-40e0-a491-78facbf39c63', 'sagabox.stock.commands', 'holder', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.358Z', 'application/json', 1, 'holder', NULL, NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22686f6c64222c22736167614964223a22686f6c646572222c22737465704964223a226d796a723978346938616163363962623861363334383863346137662d31222c226973737565644174223a313739393231363837393335382c22726f756e64223a302c22696e707574223a7b226964223a22686f6c646572222c22766961223a2277616974696e67222c226c6f636b223a226f6e65227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(11, '776', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.365415+00', 0, false, '1.0', '172033ed-8a91-40a5-826e-1044e92158b3', 'sagabox.stock.commands', 'signalled', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.363Z', 'application/json', 1, 'signalled', NULL, NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22686f6c64222c22736167614964223a227369676e616c6c6564222c22737465704964223a226d796a723978347963336239336566663638653039376263636363312d31222c226973737565644174223a313739393231363837393336332c22726f756e64223a302c22696e707574223a7b226964223a227369676e616c6c6564222c22766961223a22706f7374696e67227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(12, '780', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.374778+00', 0, false, '1.0', '98692f1f-34e3-4fda-9457-5353553f5952', 'sagabox.stock.commands', 'parent', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.373Z', 'application/json', 1, 'parent', NULL, NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22686f6c64222c22736167614964223a22706172656e74222c22737465704964223a226d796a723978353964353363643335636635353539623037356265352d31222c226973737565644174223a313739393231363837393337332c22726f756e64223a302c22696e707574223a7b226964223a22706172656e74222c22766961223a2264656c65676174696e67227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(13, '781', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.377906+00', 0, false, '1.0', '8c2c5ada-68c3-4d75-8143-03b853ca54de', 'sagabox.stock.commands', 'parked', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.376Z', 'application/json', 1, 'parked', '632f7790-38e9-455b-8b44-2c40125aac43', NULL, NULL, '\x7b226b696e64223a22756e646f222c22636f6d6d616e64223a22686f6c64222c22736167614964223a227061726b6564222c22737465704964223a226d796a723978343138333037333733613063346532663961343030372d31222c226973737565644174223a313739393231363837393332392c22756e646f4973737565644174223a313739393231363837393337362c22726f756e64223a302c22696e707574223a7b226964223a227061726b6564222c226465636c696e6564223a747275657d2c22737563636565646564223a747275652c226f7574707574223a7b227469636b6574223a227061726b6564227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(14, '781', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.377923+00', 0, false, '1.0', '50a017c8-9fa7-4ca2-9df0-5fd62fbcc7da', 'sagabox.stock.commands', 'compensated', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.376Z', 'application/json', 1, 'compensated', '6d6e10df-ac28-40ce-80ab-58f0271f625c', NULL, NULL, '\x7b226b696e64223a22756e646f222c22636f6d6d616e64223a22686f6c64222c22736167614964223a22636f6d70656e7361746564222c22737465704964223a226d796a723978336d31386462356234313763623366373030316665632d31222c226973737565644174223a313739393231363837393331392c22756e646f4973737565644174223a313739393231363837393337362c22726f756e64223a302c22696e707574223a7b226964223a22636f6d70656e7361746564222c226465636c696e6564223a747275657d2c22737563636565646564223a747275652c226f7574707574223a7b227469636b6574223a22636f6d70656e7361746564227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(15, '787', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.39069+00', 0, false, '1.0', 'd6e171c2-e2d5-4aa6-b8ce-291cea11c289', 'sagabox.courier.commands', 'signalled', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.388Z', 'application/json', 1, 'signalled', '8952c560-a293-455a-8fbc-6013bc7cd64d', NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22706f7374222c22736167614964223a227369676e616c6c6564222c22737465704964223a226d796a723978347963336239336566663638653039376263636363312d32222c226973737565644174223a313739393231363837393338382c22726f756e64223a302c22696e707574223a7b226964223a227369676e616c6c6564222c22766961223a22706f7374696e67227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(16, '790', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.401519+00', 0, false, '1.0', 'fb0a18b4-4a19-462e-b360-c14fa6233948', 'sagabox.courier.commands', 'myjr9x59d53cd35cf5559b075be5-2', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.400Z', 'application/json', 1, 'parent', NULL, NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22706f7374222c22736167614964223a226d796a723978353964353363643335636635353539623037356265352d32222c22737465704964223a226d796a723978353964353363643335636635353539623037356265352d322d31222c226973737565644174223a313739393231363837393430302c22726f756e64223a302c22696e707574223a7b226964223a22706172656e74222c22766961223a2264656c65676174696e67227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(17, '801', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.462836+00', 0, false, '1.0', 'eed88c9c-e6a6-4760-8c5a-28bfaa01bd10', 'sagabox.stock.commands', 'compensating', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.461Z', 'application/json', 1, 'compensating', NULL, NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22686f6c64222c22736167614964223a22636f6d70656e736174696e67222c22737465704964223a226d796a723978377066356637613038663437653835373233366462362d31222c226973737565644174223a313739393231363837393436312c22726f756e64223a302c22696e707574223a7b226964223a22636f6d70656e736174696e67222c226465636c696e6564223a747275657d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(18, '803', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.465293+00', 0, false, '1.0', '24d5f8a0-8316-4a03-af8d-ae3953dc4148', 'sagabox.stock.commands', 'retrying', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.464Z', 'application/json', 1, 'retrying', NULL, NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22686f6c64222c22736167614964223a227265747279696e67222c22737465704964223a226d796a723978377263346333373864393463356564643037313261642d31222c226973737565644174223a313739393231363837393436342c22726f756e64223a302c22696e707574223a7b226964223a227265747279696e67227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(20, '805', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.467576+00', 0, false, '1.0', 'af5d0205-1b04-4481-890b-db43a803d1d4', 'sagabox.stock.commands', 'napping', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.466Z', 'application/json', 1, 'napping', NULL, NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22686f6c64222c22736167614964223a226e617070696e67222c22737465704964223a226d796a723978377564396566336430393364643339353838333563392d31222c226973737565644174223a313739393231363837393436362c22726f756e64223a302c22696e707574223a7b226964223a226e617070696e67222c22766961223a226e617070696e67227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(19, '804', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.466909+00', 0, false, '1.0', '197cb6a4-257c-4e1c-9eb8-a6bcf8a83899', 'sagabox.bank.commands', 'compensating', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.465Z', 'application/json', 1, 'compensating', '2deac173-b529-4ac4-a683-4d283065c3ad', NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22706179222c22736167614964223a22636f6d70656e736174696e67222c22737465704964223a226d796a723978377066356637613038663437653835373233366462362d32222c226973737565644174223a313739393231363837393436352c22726f756e64223a302c22696e707574223a7b226964223a22636f6d70656e736174696e67222c226465636c696e6564223a747275657d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(21, '811', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.473776+00', 0, false, '1.0', 'b24ae56d-5132-4056-96b3-08baced29ea9', 'sagabox.bank.commands', 'retrying', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.472Z', 'application/json', 1, 'retrying', '853c933c-195f-4e7f-8634-3756373db7b4', NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22706179222c22736167614964223a227265747279696e67222c22737465704964223a226d796a723978377263346333373864393463356564643037313261642d32222c226973737565644174223a313739393231363837393437322c22726f756e64223a302c22696e707574223a7b226964223a227265747279696e67227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(22, '813', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.476666+00', 0, false, '1.0', 'a47c61fb-c63d-4790-8984-38d452b0b1d9', 'sagabox.stock.commands', 'compensating', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.475Z', 'application/json', 1, 'compensating', '9101cb14-f2ea-4526-b49d-eec3d700847f', NULL, NULL, '\x7b226b696e64223a22756e646f222c22636f6d6d616e64223a22686f6c64222c22736167614964223a22636f6d70656e736174696e67222c22737465704964223a226d796a723978377066356637613038663437653835373233366462362d31222c226973737565644174223a313739393231363837393436312c22756e646f4973737565644174223a313739393231363837393437352c22726f756e64223a302c22696e707574223a7b226964223a22636f6d70656e736174696e67222c226465636c696e6564223a747275657d2c22737563636565646564223a747275652c226f7574707574223a7b227469636b6574223a22636f6d70656e736174696e67227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d'),
	(23, '828', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.515389+00', 0, false, '1.0', '7942d3d3-f8fc-4b27-b3f9-fa1ea3b29a07', 'sagabox.stock.commands', 'unsent', 'sagabox.request', 'orchestrator', '2027-01-06T06:27:59.512Z', 'application/json', 1, 'unsent', NULL, NULL, NULL, '\x7b226b696e64223a2272756e222c22636f6d6d616e64223a22686f6c64222c22736167614964223a22756e73656e74222c22737465704964223a226d796a723978393434633533383633326365323961353739643230622d31222c226973737565644174223a313739393231363837393531322c22726f756e64223a302c22696e707574223a7b226964223a22756e73656e74227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d');

INSERT INTO sagabox_orchestrator.outbox_run VALUES
	(true, '116e8d4c-97f4-45a2-9e4f-dbf08d6f7308');

INSERT INTO sagabox_orchestrator.outbox_shards VALUES
	(0, 2, NULL, '2027-01-06 06:28:04.007861+00', NULL, '{}', 22, '[{"cursor":"1799216878965769/782:782:/14","routes":["sagabox.courier.commands courier"]},{"cursor":"1799216878965769/824:824:/22","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(1, 2, NULL, '2027-01-06 06:28:04.007959+00', NULL, '{}', 22, '[{"cursor":"1799216878965769/782:782:/14","routes":["sagabox.courier.commands courier"]},{"cursor":"1799216878965769/824:824:/22","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(2, 2, NULL, '2027-01-06 06:28:04.007963+00', NULL, '{}', 22, '[{"cursor":"1799216878965769/782:782:/14","routes":["sagabox.courier.commands courier"]},{"cursor":"1799216878965769/824:824:/22","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(3, 2, NULL, '2027-01-06 06:28:04.007967+00', NULL, '{}', 22, '[{"cursor":"1799216878965769/782:782:/14","routes":["sagabox.courier.commands courier"]},{"cursor":"1799216878965769/824:824:/22","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]');

INSERT INTO sagabox_orchestrator.processed_events_horizon VALUES
	(0, true);

INSERT INTO sagabox_orchestrator.saga_counts VALUES
	('job', 1, 'running', '', false, NULL, NULL, 1),
	('job', 1, 'running', '', false, NULL, NULL, 1),
	('job', 1, 'running', '', false, NULL, NULL, 1),
	('job', 1, 'running', '', false, NULL, NULL, 1),
	('job', 1, 'running', '', false, NULL, NULL, 1),
	('job', 1, 'running', '', false, NULL, NULL, 1),
	('job', 1, 'running', '', false, NULL, NULL, 1),
	('job', 1, 'running', '', false, NULL, NULL, 1),
	('job', 1, 'completed', 'done', false, NULL, NULL, 1),
	('job', 1, 'running', '', false, NULL, NULL, -1),
	('job', 1, 'running', '', false, NULL, NULL, 1),
	('job', 1, 'running', '', false, NULL, NULL, 1),
	('job', 1, 'running', '', false, NULL, NULL, -2),
	('job', 1, 'compensating', '', false, NULL, NULL, 2),
	('job', 1, 'compensating', '', false, NULL, NULL, -2),
	('job', 1, 'parked', '', false, 'undo_failed', 'stock', 1),
	('job', 1, 'compensated', 'paying', false, NULL, NULL, 1),
	('errand', 1, 'running', '', false, NULL, NULL, 1),
	('job', 1, 'running', '', false, NULL, NULL, -1),
	('job', 1, 'abandoned', 'waiting', false, NULL, NULL, 1),
	('job', 1, 'running', '', true, NULL, NULL, 1),
	('job', 1, 'running', '', false, NULL, NULL, -1),
	('job', 1, 'running', '', false, NULL, NULL, 1),
	('job', 1, 'running', '', false, NULL, NULL, 1),
	('job', 1, 'running', '', false, NULL, NULL, 1),
	('job', 1, 'running', '', false, NULL, NULL, -1),
	('job', 1, 'compensating', '', false, NULL, NULL, 1),
	('job', 1, 'running', '', false, NULL, NULL, 1);

INSERT INTO sagabox_orchestrator.saga_versions VALUES
	('job', 1, '["signal \"go\"","state \"delegating\" (atomic)","state \"delegating\" goes to \"paying\" on \"xstate.done.actor.0.(machine).delegating\"","state \"delegating\" invokes saga:errand.errand (compensable) as \"0.(machine).delegating\"","state \"done\" (final, complete)","state \"expired\" (final, compensate)","state \"holding\" (atomic)","state \"holding\" goes to \"delegating\" on \"xstate.done.actor.0.(machine).holding\"","state \"holding\" goes to \"napping\" on \"xstate.done.actor.0.(machine).holding\"","state \"holding\" goes to \"paying\" on \"xstate.done.actor.0.(machine).holding\"","state \"holding\" goes to \"posting\" on \"xstate.done.actor.0.(machine).holding\"","state \"holding\" goes to \"waiting\" on \"xstate.done.actor.0.(machine).holding\"","state \"holding\" invokes stock.hold (compensable) as \"0.(machine).holding\"","state \"napping\" (atomic)","state \"napping\" goes to \"paying\" on \"xstate.after.8000.(machine).napping\"","state \"paying\" (atomic)","state \"paying\" goes to \"done\" on \"xstate.done.actor.0.(machine).paying\"","state \"paying\" invokes bank.pay (compensable) as \"0.(machine).paying\"","state \"posting\" (atomic)","state \"posting\" goes to \"waiting\" on \"xstate.done.actor.0.(machine).posting\"","state \"posting\" invokes courier.post (compensable) as \"0.(machine).posting\"","state \"waiting\" (atomic)","state \"waiting\" goes to \"expired\" on \"xstate.after.3153600000000.(machine).waiting\"","state \"waiting\" goes to \"paying\" on \"go\"","the root (compound)","the root begins in \"holding\""]'),
	('errand', 1, '["state \"done\" (final, complete)","state \"posting\" (atomic)","state \"posting\" goes to \"done\" on \"xstate.done.actor.0.(machine).posting\"","state \"posting\" invokes courier.post (compensable) as \"0.(machine).posting\"","the root (compound)","the root begins in \"posting\""]');

INSERT INTO sagabox_orchestrator.sagas VALUES
	('compensated', 'job', 1, 'compensated', '{paying}', 'paying', false, 4, 1293, 0, NULL, NULL, NULL, NULL, NULL, '2027-01-06 06:27:59.319+00', '2027-01-06 06:27:59.392+00', '2027-01-06 06:27:59.392+00', '{"id":"compensated","declined":true}', '{"id":"compensated","runId":"myjr9x3m18db5b417cb3f7001fec","saga":"job","version":1,"phase":"compensated","revision":4,"machine":{"value":"paying"},"timers":[],"queue":[],"failure":{"code":"declined"},"createdAt":1799216879319,"endedAt":1799216879392}', '{"id":"compensated","declined":true}'),
	('parked', 'job', 1, 'parked', '{paying}', '', false, 4, 1305, 0, NULL, 'undo_failed', 'stock', '{"advice":"Fix the cause and retry, or undo it by hand and resolve the step as done.","action":"retry","cause":"undo_failed","subject":"stock","message":"stock gave up undoing step \"hold\" (refused).","stepId":"myjr9x418307373a0c4e2f9a4007-1","stuck":true}', NULL, '2027-01-06 06:27:59.329+00', '2027-01-06 06:27:59.392+00', NULL, '{"id":"parked","declined":true}', '{"id":"parked","runId":"myjr9x418307373a0c4e2f9a4007","saga":"job","version":1,"phase":"compensating","parked":{"cause":"undo_failed","message":"stock gave up undoing step \"hold\" (refused).","step":0},"revision":4,"machine":{"value":"paying"},"timers":[],"queue":[],"failure":{"code":"declined"},"createdAt":1799216879329}', '{"id":"parked","declined":true}'),
	('queued', 'job', 1, 'running', '{}', '', false, 1, 233, 0, NULL, NULL, NULL, NULL, '2027-01-06 06:28:59.352+00', '2027-01-06 06:27:59.352+00', '2027-01-06 06:27:59.352+00', NULL, '{"id":"queued","lock":"one"}', '{"id":"queued","runId":"myjr9x4l5cbb0b85d2063e1f8ce4","saga":"job","version":1,"phase":"running","revision":1,"timers":[],"queue":[{"type":"start"}],"lock":{"key":"one","held":false,"stuckAt":1799216939352},"createdAt":1799216879352}', NULL),
	('completed', 'job', 1, 'completed', '{done}', 'done', false, 3, 986, 0, NULL, NULL, NULL, NULL, NULL, '2027-01-06 06:27:59.295+00', '2027-01-06 06:27:59.359+00', '2027-01-06 06:27:59.359+00', '{"id":"completed"}', '{"id":"completed","runId":"myjr9x3215575c1494a9dbb71358","saga":"job","version":1,"phase":"completed","revision":3,"machine":{"value":"done","ending":"complete"},"timers":[],"queue":[],"createdAt":1799216879295,"endedAt":1799216879359}', '{"id":"completed"}'),
	('cancelled', 'job', 1, 'running', '{waiting}', '', false, 2, 553, 0, NULL, NULL, NULL, NULL, '2126-12-13 06:27:59.368+00', '2027-01-06 06:27:59.341+00', '2027-01-06 06:27:59.368+00', NULL, '{"id":"cancelled","via":"waiting"}', '{"id":"cancelled","runId":"myjr9x4d49ad00ea9c5c68ccaac9","saga":"job","version":1,"phase":"running","revision":2,"machine":{"value":"waiting"},"timers":[{"id":"xstate.after.3153600000000.(machine).waiting","event":{"type":"xstate.after.3153600000000.(machine).waiting"},"dueAt":4952816879368}],"queue":[],"createdAt":1799216879341}', '{"id":"cancelled","via":"waiting"}'),
	('holder', 'job', 1, 'running', '{waiting}', '', false, 3, 759, 0, NULL, NULL, NULL, NULL, '2126-12-13 06:27:59.388+00', '2027-01-06 06:27:59.347+00', '2027-01-06 06:27:59.388+00', NULL, '{"id":"holder","via":"waiting","lock":"one"}', '{"id":"holder","runId":"myjr9x4i8aac69bb8a63488c4a7f","saga":"job","version":1,"phase":"running","revision":3,"machine":{"value":"waiting"},"timers":[{"id":"xstate.after.3153600000000.(machine).waiting","event":{"type":"xstate.after.3153600000000.(machine).waiting"},"dueAt":4952816879388}],"queue":[],"lock":{"key":"one","held":true,"stuckAt":1799216939347},"createdAt":1799216879347}', '{"id":"holder","via":"waiting","lock":"one"}'),
	('abandoned', 'job', 1, 'abandoned', '{waiting}', 'waiting', false, 3, 553, 0, NULL, NULL, NULL, NULL, NULL, '2027-01-06 06:27:59.331+00', '2027-01-06 06:27:59.423+00', '2027-01-06 06:27:59.423+00', '{"id":"abandoned","via":"waiting"}', '{"id":"abandoned","runId":"myjr9x43ee084a2796139b3018ac","saga":"job","version":1,"phase":"abandoned","revision":3,"machine":{"value":"waiting"},"timers":[],"queue":[],"createdAt":1799216879331,"endedAt":1799216879423}', '{"id":"abandoned","via":"waiting"}'),
	('paused', 'job', 1, 'running', '{waiting}', '', true, 4, 544, 1, NULL, NULL, NULL, NULL, NULL, '2027-01-06 06:27:59.334+00', '2027-01-06 06:27:59.431+00', NULL, '{"id":"paused","via":"waiting"}', '{"id":"paused","runId":"myjr9x463708c4e09eeabff2873a","saga":"job","version":1,"phase":"running","paused":true,"revision":4,"machine":{"value":"waiting"},"timers":[{"id":"xstate.after.3153600000000.(machine).waiting","event":{"type":"xstate.after.3153600000000.(machine).waiting"},"dueAt":4952816879367}],"queue":[{"type":"signal","event":{"type":"go"}}],"createdAt":1799216879334}', '{"id":"paused","via":"waiting"}'),
	('parent', 'job', 1, 'running', '{delegating}', '', false, 2, 983, 0, NULL, NULL, NULL, NULL, '2027-01-06 06:28:14.373+00', '2027-01-06 06:27:59.373+00', '2027-01-06 06:27:59.389+00', NULL, '{"id":"parent","via":"delegating"}', '{"id":"parent","runId":"myjr9x59d53cd35cf5559b075be5","saga":"job","version":1,"phase":"running","revision":2,"machine":{"value":"delegating"},"timers":[],"queue":[],"createdAt":1799216879373}', '{"id":"parent","via":"delegating"}'),
	('myjr9x59d53cd35cf5559b075be5-2', 'errand', 1, 'running', '{posting}', '', false, 1, 437, 0, 'parent', NULL, NULL, NULL, '2027-01-06 06:28:14.4+00', '2027-01-06 06:27:59.4+00', '2027-01-06 06:27:59.4+00', NULL, '{"id":"parent","via":"delegating"}', '{"id":"myjr9x59d53cd35cf5559b075be5-2","runId":"myjr9x59d53cd35cf5559b075be5-2","saga":"errand","version":1,"phase":"running","revision":1,"machine":{"value":"posting"},"timers":[],"queue":[],"parent":{"sagaId":"parent","stepId":"myjr9x59d53cd35cf5559b075be5-2","rootId":"parent","locks":[],"asked":"run","round":0},"createdAt":1799216879400}', '{"id":"parent","via":"delegating"}'),
	('signalled', 'job', 1, 'running', '{posting}', '', false, 3, 955, 1, NULL, NULL, NULL, NULL, '2027-01-06 06:28:14.363+00', '2027-01-06 06:27:59.363+00', '2027-01-06 06:27:59.433+00', NULL, '{"id":"signalled","via":"posting"}', '{"id":"signalled","runId":"myjr9x4yc3b93eff68e097bcccc1","saga":"job","version":1,"phase":"running","revision":3,"machine":{"value":"posting"},"timers":[],"queue":[{"type":"signal","event":{"type":"go"}}],"createdAt":1799216879363}', '{"id":"signalled","via":"posting"}'),
	('napping', 'job', 1, 'running', '{napping}', '', false, 2, 547, 0, NULL, NULL, NULL, NULL, '2027-01-06 06:28:07.472+00', '2027-01-06 06:27:59.466+00', '2027-01-06 06:27:59.472+00', NULL, '{"id":"napping","via":"napping"}', '{"id":"napping","runId":"myjr9x7ud9ef3d093dd3958835c9","saga":"job","version":1,"phase":"running","revision":2,"machine":{"value":"napping"},"timers":[{"id":"xstate.after.8000.(machine).napping","event":{"type":"xstate.after.8000.(machine).napping"},"dueAt":1799216887472}],"queue":[],"createdAt":1799216879466}', '{"id":"napping","via":"napping"}'),
	('retrying', 'job', 1, 'running', '{paying}', '', false, 3, 1030, 0, NULL, NULL, NULL, NULL, '2027-01-06 06:28:14.464+00', '2027-01-06 06:27:59.464+00', '2027-01-06 06:27:59.485+00', NULL, '{"id":"retrying"}', '{"id":"retrying","runId":"myjr9x7rc4c378d94c5edd0712ad","saga":"job","version":1,"phase":"running","revision":2,"machine":{"value":"paying"},"timers":[],"queue":[],"createdAt":1799216879464}', '{"id":"retrying"}'),
	('unsent', 'job', 1, 'running', '{holding}', '', false, 1, 397, 0, NULL, NULL, NULL, NULL, '2027-01-06 06:28:14.512+00', '2027-01-06 06:27:59.512+00', '2027-01-06 06:27:59.512+00', NULL, '{"id":"unsent"}', '{"id":"unsent","runId":"myjr9x944c538632ce29a579d20b","saga":"job","version":1,"phase":"running","revision":1,"machine":{"value":"holding"},"timers":[],"queue":[],"createdAt":1799216879512}', '{"id":"unsent"}'),
	('compensating', 'job', 1, 'compensating', '{paying}', '', false, 4, 1375, 0, NULL, NULL, NULL, NULL, '2027-01-06 06:28:14.461+00', '2027-01-06 06:27:59.461+00', '2027-01-06 06:27:59.491+00', NULL, '{"id":"compensating","declined":true}', '{"id":"compensating","runId":"myjr9x7pf5f7a08f47e857236db6","saga":"job","version":1,"phase":"compensating","revision":3,"machine":{"value":"paying"},"timers":[],"queue":[],"failure":{"code":"declined"},"createdAt":1799216879461}', '{"id":"compensating","declined":true}');

INSERT INTO sagabox_orchestrator.signal_keys VALUES
	('paused', 'once'),
	('signalled', 'once');

INSERT INTO sagabox_publisher.migrations VALUES
	('outbox', 1, '2027-01-06 06:27:59.068035+00');

INSERT INTO sagabox_publisher.outbox_0 VALUES
	(1, '797', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.43679+00', 0, false, '1.0', '20cd5085-5dcf-4558-9647-648659001b8c', 'news', 'heard', 'Told', 'publisher', '2027-01-06T06:27:59.434Z', 'application/json', 1, NULL, NULL, NULL, NULL, '\x7b2277686174223a2268656172227d'),
	(2, '798', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.438381+00', 0, false, '1.0', '2a266470-f310-46db-8087-9895a8b6265c', 'news', 'dead', 'Told', 'publisher', '2027-01-06T06:27:59.437Z', 'application/json', 1, NULL, NULL, NULL, NULL, '\x7b2277686174223a2268656172227d'),
	(3, '808', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.470353+00', 0, false, '1.0', 'd5008e21-7079-4def-ae84-cb0a6ec916b5', 'news', 'retried', 'Told', 'publisher', '2027-01-06T06:27:59.469Z', 'application/json', 1, NULL, NULL, NULL, NULL, '\x7b2277686174223a2268656172227d'),
	(4, '812', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.473972+00', 0, false, '1.0', 'c8c2eb97-1d89-4076-bbeb-aafc8eef3f75', 'news', 'retried', 'Told', 'publisher', '2027-01-06T06:27:59.473Z', 'application/json', 1, NULL, NULL, NULL, NULL, '\x7b2277686174223a2268656172206d6f7265227d'),
	(5, '829', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.517359+00', 0, false, '1.0', 'ef2fbb9d-1d36-45ee-b7d4-d61b9344c768', 'news', 'undelivered', 'Told', 'publisher', '2027-01-06T06:27:59.516Z', 'application/json', 1, NULL, NULL, NULL, NULL, '\x7b2277686174223a2268656172227d');

INSERT INTO sagabox_publisher.outbox_run VALUES
	(true, '4d925470-d5a6-4060-afe4-7da3fbdb0adf');

INSERT INTO sagabox_publisher.outbox_shards VALUES
	(0, 2, NULL, '2027-01-06 06:28:04.004998+00', NULL, '{}', 4, '[{"cursor":"1799216878965769/822:822:/4","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(1, 2, NULL, '2027-01-06 06:28:04.005084+00', NULL, '{}', 4, '[{"cursor":"1799216878965769/822:822:/4","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(2, 2, NULL, '2027-01-06 06:28:04.005088+00', NULL, '{}', 4, '[{"cursor":"1799216878965769/822:822:/4","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(3, 2, NULL, '2027-01-06 06:28:04.00509+00', NULL, '{}', 4, '[{"cursor":"1799216878965769/822:822:/4","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]');

INSERT INTO sagabox_stock.inbox_pending OVERRIDING SYSTEM VALUE VALUES
	('stock', 'undo "myjr9x7pf5f7a08f47e857236db6-1" 0 true', 'hold undo', NULL, '{"id":"a47c61fb-c63d-4790-8984-38d452b0b1d9","topic":"sagabox.stock.commands","key":"compensating","type":"sagabox.request","source":"orchestrator","time":"2027-01-06T06:27:59.475Z","contentType":"application/json","dataVersion":1,"correlationId":"compensating","causationId":"9101cb14-f2ea-4526-b49d-eec3d700847f"}', '\x7b226b696e64223a22756e646f222c22636f6d6d616e64223a22686f6c64222c22736167614964223a22636f6d70656e736174696e67222c22737465704964223a226d796a723978377066356637613038663437653835373233366462362d31222c226973737565644174223a313739393231363837393436312c22756e646f4973737565644174223a313739393231363837393437352c22726f756e64223a302c22696e707574223a7b226964223a22636f6d70656e736174696e67222c226465636c696e6564223a747275657d2c22737563636565646564223a747275652c226f7574707574223a7b227469636b6574223a22636f6d70656e736174696e67227d2c227265706c79546f223a2273616761626f782e6f7263686573747261746f722e7265706c696573227d', 1, 1, 'Down', '2027-01-06 06:28:09.517588+00', NULL, 0, 0, false, false);

INSERT INTO sagabox_stock.migrations VALUES
	('outbox', 1, '2027-01-06 06:27:59.044697+00'),
	('steps', 1, '2027-01-06 06:27:59.044697+00'),
	('inbox', 1, '2027-01-06 06:27:59.044697+00');

INSERT INTO sagabox_stock.outbox_0 VALUES
	(1, '755', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.323426+00', 0, false, '1.0', '0369e02f-b2fd-486e-b7a3-6dae614213b9', 'sagabox.orchestrator.replies', 'completed', 'sagabox.reply', 'stock', '2027-01-06T06:27:59.321Z', 'application/json', 1, 'completed', '12383fad-c337-4136-b424-4f9ebb90b48c', NULL, NULL, '\x7b226b696e64223a2272756e222c22736167614964223a22636f6d706c65746564222c22737465704964223a226d796a723978333231353537356331343934613964626237313335382d31222c22726f756e64223a302c226f7574636f6d65223a22737563636565646564222c226f7574707574223a7b227469636b6574223a22636f6d706c65746564227d7d'),
	(2, '761', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.336423+00', 0, false, '1.0', '6e1b73b2-3c72-403c-aaf5-869457820199', 'sagabox.orchestrator.replies', 'parked', 'sagabox.reply', 'stock', '2027-01-06T06:27:59.333Z', 'application/json', 1, 'parked', '7927e666-301c-4e6b-b412-54e679b94aca', NULL, NULL, '\x7b226b696e64223a2272756e222c22736167614964223a227061726b6564222c22737465704964223a226d796a723978343138333037333733613063346532663961343030372d31222c22726f756e64223a302c226f7574636f6d65223a22737563636565646564222c226f7574707574223a7b227469636b6574223a227061726b6564227d7d'),
	(3, '760', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.337452+00', 0, false, '1.0', 'c04064a0-4d6d-43b5-9074-e8b42e241dfe', 'sagabox.orchestrator.replies', 'compensated', 'sagabox.reply', 'stock', '2027-01-06T06:27:59.335Z', 'application/json', 1, 'compensated', '6f57ff12-7ae8-4ab1-9dda-28a7c35e0b77', NULL, NULL, '\x7b226b696e64223a2272756e222c22736167614964223a22636f6d70656e7361746564222c22737465704964223a226d796a723978336d31386462356234313763623366373030316665632d31222c22726f756e64223a302c226f7574636f6d65223a22737563636565646564222c226f7574707574223a7b227469636b6574223a22636f6d70656e7361746564227d7d'),
	(4, '763', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.341025+00', 0, false, '1.0', '0a907498-76be-46e2-a24b-b9106ab37366', 'sagabox.orchestrator.replies', 'abandoned', 'sagabox.reply', 'stock', '2027-01-06T06:27:59.339Z', 'application/json', 1, 'abandoned', '880522b4-b829-4557-aef8-1038f4a7a35d', NULL, NULL, '\x7b226b696e64223a2272756e222c22736167614964223a226162616e646f6e6564222c22737465704964223a226d796a723978343365653038346132373936313339623330313861632d31222c22726f756e64223a302c226f7574636f6d65223a22737563636565646564222c226f7574707574223a7b227469636b6574223a226162616e646f6e6564227d7d'),
	(5, '769', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.352446+00', 0, false, '1.0', '5d53fbaa-962b-4b09-904c-5e62dc863d65', 'sagabox.orchestrator.replies', 'paused', 'sagabox.reply', 'stock', '2027-01-06T06:27:59.347Z', 'application/json', 1, 'paused', '47ce8f94-9146-43fa-af71-5c1abca49269', NULL, NULL, '\x7b226b696e64223a2272756e222c22736167614964223a22706175736564222c22737465704964223a226d796a723978343633373038633465303965656162666632383733612d31222c22726f756e64223a302c226f7574636f6d65223a22737563636565646564222c226f7574707574223a7b227469636b6574223a22706175736564227d7d'),
	(6, '773', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.362119+00', 0, false, '1.0', '9e6a426f-27b4-4309-b74b-8e1302cba86e', 'sagabox.orchestrator.replies', 'cancelled', 'sagabox.reply', 'stock', '2027-01-06T06:27:59.360Z', 'application/json', 1, 'cancelled', '12ccc1af-ba00-4a24-8c5a-5cd87c8328ca', NULL, NULL, '\x7b226b696e64223a2272756e222c22736167614964223a2263616e63656c6c6564222c22737465704964223a226d796a723978346434396164303065613963356336386363616163392d31222c22726f756e64223a302c226f7574636f6d65223a22737563636565646564222c226f7574707574223a7b227469636b6574223a2263616e63656c6c6564227d7d'),
	(7, '782', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.382501+00', 0, false, '1.0', '9c0db14c-6fb6-47e7-abde-cc7003944136', 'sagabox.orchestrator.replies', 'holder', 'sagabox.reply', 'stock', '2027-01-06T06:27:59.381Z', 'application/json', 1, 'holder', '5360885f-4732-40e0-a491-78facbf39c63', NULL, NULL, '\x7b226b696e64223a2272756e222c22736167614964223a22686f6c646572222c22737465704964223a226d796a723978346938616163363962623861363334383863346137662d31222c22726f756e64223a302c226f7574636f6d65223a22737563636565646564222c226f7574707574223a7b227469636b6574223a22686f6c646572227d7d'),
	(8, '783', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.382811+00', 0, false, '1.0', '8952c560-a293-455a-8fbc-6013bc7cd64d', 'sagabox.orchestrator.replies', 'signalled', 'sagabox.reply', 'stock', '2027-01-06T06:27:59.381Z', 'application/json', 1, 'signalled', '172033ed-8a91-40a5-826e-1044e92158b3', NULL, NULL, '\x7b226b696e64223a2272756e222c22736167614964223a227369676e616c6c6564222c22737465704964223a226d796a723978347963336239336566663638653039376263636363312d31222c22726f756e64223a302c226f7574636f6d65223a22737563636565646564222c226f7574707574223a7b227469636b6574223a227369676e616c6c6564227d7d'),
	(9, '784', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.383491+00', 0, false, '1.0', '04aea2fc-c561-4300-a034-2ecebac98291', 'sagabox.orchestrator.replies', 'parent', 'sagabox.reply', 'stock', '2027-01-06T06:27:59.381Z', 'application/json', 1, 'parent', '98692f1f-34e3-4fda-9457-5353553f5952', NULL, NULL, '\x7b226b696e64223a2272756e222c22736167614964223a22706172656e74222c22737465704964223a226d796a723978353964353363643335636635353539623037356265352d31222c22726f756e64223a302c226f7574636f6d65223a22737563636565646564222c226f7574707574223a7b227469636b6574223a22706172656e74227d7d'),
	(10, '785', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.385754+00', 0, false, '1.0', 'ff732e9a-a09a-49fb-8e14-7d067ba333ed', 'sagabox.orchestrator.replies', 'compensated', 'sagabox.reply', 'stock', '2027-01-06T06:27:59.383Z', 'application/json', 1, 'compensated', '50a017c8-9fa7-4ca2-9df0-5fd62fbcc7da', NULL, NULL, '\x7b226b696e64223a22756e646f222c22736167614964223a22636f6d70656e7361746564222c22737465704964223a226d796a723978336d31386462356234313763623366373030316665632d31222c22726f756e64223a302c226f7574636f6d65223a22756e646f6e65227d'),
	(11, '786', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.388894+00', 0, false, '1.0', '2a6c1f38-3306-43de-b41c-e2ab5bae2d91', 'sagabox.orchestrator.replies', 'parked', 'sagabox.reply', 'stock', '2027-01-06T06:27:59.386Z', 'application/json', 1, 'parked', '8c2c5ada-68c3-4d75-8143-03b853ca54de', NULL, NULL, '\x7b226b696e64223a22756e646f222c22736167614964223a227061726b6564222c22737465704964223a226d796a723978343138333037333733613063346532663961343030372d31222c22726f756e64223a302c226f7574636f6d65223a226661696c6564222c226572726f72223a7b22636f6465223a2272656675736564227d7d'),
	(12, '802', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.465427+00', 0, false, '1.0', '2deac173-b529-4ac4-a683-4d283065c3ad', 'sagabox.orchestrator.replies', 'compensating', 'sagabox.reply', 'stock', '2027-01-06T06:27:59.464Z', 'application/json', 1, 'compensating', 'eed88c9c-e6a6-4760-8c5a-28bfaa01bd10', NULL, NULL, '\x7b226b696e64223a2272756e222c22736167614964223a22636f6d70656e736174696e67222c22737465704964223a226d796a723978377066356637613038663437653835373233366462362d31222c22726f756e64223a302c226f7574636f6d65223a22737563636565646564222c226f7574707574223a7b227469636b6574223a22636f6d70656e736174696e67227d7d'),
	(13, '807', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.47014+00', 0, false, '1.0', '853c933c-195f-4e7f-8634-3756373db7b4', 'sagabox.orchestrator.replies', 'retrying', 'sagabox.reply', 'stock', '2027-01-06T06:27:59.468Z', 'application/json', 1, 'retrying', '24d5f8a0-8316-4a03-af8d-ae3953dc4148', NULL, NULL, '\x7b226b696e64223a2272756e222c22736167614964223a227265747279696e67222c22737465704964223a226d796a723978377263346333373864393463356564643037313261642d31222c22726f756e64223a302c226f7574636f6d65223a22737563636565646564222c226f7574707574223a7b227469636b6574223a227265747279696e67227d7d'),
	(14, '806', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.4707+00', 0, false, '1.0', '15972462-4c30-4817-95be-069a5a1d3511', 'sagabox.orchestrator.replies', 'napping', 'sagabox.reply', 'stock', '2027-01-06T06:27:59.469Z', 'application/json', 1, 'napping', 'af5d0205-1b04-4481-890b-db43a803d1d4', NULL, NULL, '\x7b226b696e64223a2272756e222c22736167614964223a226e617070696e67222c22737465704964223a226d796a723978377564396566336430393364643339353838333563392d31222c22726f756e64223a302c226f7574636f6d65223a22737563636565646564222c226f7574707574223a7b227469636b6574223a226e617070696e67227d7d'),
	(15, '817', '2027-01-06 06:27:58.965769+00', '2027-01-06 06:27:59.48482+00', 0, false, '1.0', '3c6dfd86-7f80-4fa7-999c-4eb135d4f32a', 'sagabox.orchestrator.replies', 'compensating', 'sagabox.reply', 'stock', '2027-01-06T06:27:59.483Z', 'application/json', 1, 'compensating', 'a47c61fb-c63d-4790-8984-38d452b0b1d9', NULL, NULL, '\x7b226b696e64223a22756e646f222c22736167614964223a22636f6d70656e736174696e67222c22737465704964223a226d796a723978377066356637613038663437653835373233366462362d31222c22726f756e64223a302c226f7574636f6d65223a227265747279696e67222c22617474656d7074223a312c226d657373616765223a22446f776e227d');

INSERT INTO sagabox_stock.outbox_run VALUES
	(true, '3f15fbe8-41d4-446f-9c90-7aab0e0698a9');

INSERT INTO sagabox_stock.outbox_shards VALUES
	(0, 2, NULL, '2027-01-06 06:28:04.009168+00', NULL, '{}', 15, '[{"cursor":"1799216878965769/823:823:/15","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(1, 2, NULL, '2027-01-06 06:28:04.009263+00', NULL, '{}', 15, '[{"cursor":"1799216878965769/823:823:/15","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(2, 2, NULL, '2027-01-06 06:28:04.009268+00', NULL, '{}', 15, '[{"cursor":"1799216878965769/823:823:/15","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]'),
	(3, 2, NULL, '2027-01-06 06:28:04.00927+00', NULL, '{}', 15, '[{"cursor":"1799216878965769/823:823:/15","routes":["","news listener.events","sagabox.bank.commands bank","sagabox.courier.commands courier","sagabox.orchestrator.replies orchestrator.replies","sagabox.stock.commands stock"]}]');

INSERT INTO sagabox_stock.processed_steps VALUES
	('myjr9x3215575c1494a9dbb71358-1', 1799216879321, 1799216879295, NULL, '{"state":"succeeded","output":{"ticket":"completed"}}'),
	('myjr9x43ee084a2796139b3018ac-1', 1799216879339, 1799216879331, NULL, '{"state":"succeeded","output":{"ticket":"abandoned"}}'),
	('myjr9x463708c4e09eeabff2873a-1', 1799216879347, 1799216879334, NULL, '{"state":"succeeded","output":{"ticket":"paused"}}'),
	('myjr9x4d49ad00ea9c5c68ccaac9-1', 1799216879360, 1799216879341, NULL, '{"state":"succeeded","output":{"ticket":"cancelled"}}'),
	('myjr9x4i8aac69bb8a63488c4a7f-1', 1799216879381, 1799216879358, NULL, '{"state":"succeeded","output":{"ticket":"holder"}}'),
	('myjr9x4yc3b93eff68e097bcccc1-1', 1799216879381, 1799216879363, NULL, '{"state":"succeeded","output":{"ticket":"signalled"}}'),
	('myjr9x59d53cd35cf5559b075be5-1', 1799216879381, 1799216879373, NULL, '{"state":"succeeded","output":{"ticket":"parent"}}'),
	('myjr9x3m18db5b417cb3f7001fec-1', 1799216879336, 1799216879383, NULL, '{"state":"succeeded","output":{"ticket":"compensated"},"fenced":true,"undo":{"state":"done","round":0,"attempts":0,"pass":1,"doneAt":1799216879383}}'),
	('myjr9x418307373a0c4e2f9a4007-1', 1799216879334, NULL, NULL, '{"state":"succeeded","output":{"ticket":"parked"},"fenced":true,"undo":{"state":"failed","round":0,"attempts":0,"pass":1,"error":{"code":"refused"}}}'),
	('myjr9x7rc4c378d94c5edd0712ad-1', 1799216879468, 1799216879464, NULL, '{"state":"succeeded","output":{"ticket":"retrying"}}'),
	('myjr9x7ud9ef3d093dd3958835c9-1', 1799216879469, 1799216879466, NULL, '{"state":"succeeded","output":{"ticket":"napping"}}'),
	('myjr9x7pf5f7a08f47e857236db6-1', 1799216879465, NULL, NULL, '{"state":"succeeded","output":{"ticket":"compensating"},"fenced":true,"undo":{"state":"due","round":0,"attempts":1,"pass":1,"retryAt":1799216889513,"lastError":"Down"}}');

INSERT INTO sagabox_stock.processed_steps_horizon VALUES
	(0, true);

SELECT pg_catalog.setval('public.effects_n_seq', 15, true);

SELECT pg_catalog.setval('sagabox_bank.inbox_pending_seq_seq', 1, true);

SELECT pg_catalog.setval('sagabox_bank.outbox_seq', 5, true);

SELECT pg_catalog.setval('sagabox_bank.outbox_slot', 0, false);

SELECT pg_catalog.setval('sagabox_bank.processed_steps_purging', 1, false);

SELECT pg_catalog.setval('sagabox_courier.inbox_pending_seq_seq', 1, false);

SELECT pg_catalog.setval('sagabox_courier.outbox_seq', 1, false);

SELECT pg_catalog.setval('sagabox_courier.outbox_slot', 0, false);

SELECT pg_catalog.setval('sagabox_courier.processed_steps_purging', 1, false);

SELECT pg_catalog.setval('sagabox_ledger.events_seq', 1, true);

SELECT pg_catalog.setval('sagabox_ledger.outbox_seq', 1, true);

SELECT pg_catalog.setval('sagabox_ledger.outbox_slot', 0, false);

SELECT pg_catalog.setval('sagabox_listener.inbox_pending_seq_seq', 2, true);

SELECT pg_catalog.setval('sagabox_listener.processed_events_purging', 1, false);

SELECT pg_catalog.setval('sagabox_orchestrator.inbox_pending_seq_seq', 1, false);

SELECT pg_catalog.setval('sagabox_orchestrator.lock_checks_id_seq', 2, true);

SELECT pg_catalog.setval('sagabox_orchestrator.locks_place_seq', 2, true);

SELECT pg_catalog.setval('sagabox_orchestrator.mailbox_id_seq', 4, true);

SELECT pg_catalog.setval('sagabox_orchestrator.outbox_seq', 23, true);

SELECT pg_catalog.setval('sagabox_orchestrator.outbox_slot', 0, false);

SELECT pg_catalog.setval('sagabox_orchestrator.processed_events_purging', 1, false);

SELECT pg_catalog.setval('sagabox_publisher.outbox_seq', 5, true);

SELECT pg_catalog.setval('sagabox_publisher.outbox_slot', 0, false);

SELECT pg_catalog.setval('sagabox_stock.inbox_pending_seq_seq', 1, true);

SELECT pg_catalog.setval('sagabox_stock.outbox_seq', 15, true);

SELECT pg_catalog.setval('sagabox_stock.outbox_slot', 0, false);

SELECT pg_catalog.setval('sagabox_stock.processed_steps_purging', 1, false);

ALTER TABLE ONLY public.effects
    ADD CONSTRAINT effects_pkey PRIMARY KEY (n);

ALTER TABLE ONLY sagabox_bank.inbox_dead
    ADD CONSTRAINT inbox_dead_consumer_identity_key UNIQUE (consumer, identity);

ALTER TABLE ONLY sagabox_bank.inbox_dead
    ADD CONSTRAINT inbox_dead_pkey PRIMARY KEY (id);

ALTER TABLE ONLY sagabox_bank.inbox_locks
    ADD CONSTRAINT inbox_locks_pkey PRIMARY KEY (consumer);

ALTER TABLE ONLY sagabox_bank.inbox_pending
    ADD CONSTRAINT inbox_pending_pkey PRIMARY KEY (identity, consumer);

ALTER TABLE ONLY sagabox_bank.inbox_workers
    ADD CONSTRAINT inbox_workers_pkey PRIMARY KEY (id);

ALTER TABLE ONLY sagabox_bank.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (part, version);

ALTER TABLE ONLY sagabox_bank.outbox_held_keys
    ADD CONSTRAINT outbox_held_keys_letter_id_key UNIQUE (letter_id);

ALTER TABLE ONLY sagabox_bank.outbox_held_keys
    ADD CONSTRAINT outbox_held_keys_pkey PRIMARY KEY (key, topic);

ALTER TABLE ONLY sagabox_bank.outbox_held
    ADD CONSTRAINT outbox_held_pkey PRIMARY KEY (key, topic, seq);

ALTER TABLE ONLY sagabox_bank.outbox_run
    ADD CONSTRAINT outbox_run_pkey PRIMARY KEY (one);

ALTER TABLE ONLY sagabox_bank.outbox_shards
    ADD CONSTRAINT outbox_shards_pkey PRIMARY KEY (shard);

ALTER TABLE ONLY sagabox_bank.processed_steps_horizon
    ADD CONSTRAINT processed_steps_horizon_pkey PRIMARY KEY (single);

ALTER TABLE ONLY sagabox_bank.processed_steps
    ADD CONSTRAINT processed_steps_pkey PRIMARY KEY (step_id);

ALTER TABLE ONLY sagabox_courier.inbox_dead
    ADD CONSTRAINT inbox_dead_consumer_identity_key UNIQUE (consumer, identity);

ALTER TABLE ONLY sagabox_courier.inbox_dead
    ADD CONSTRAINT inbox_dead_pkey PRIMARY KEY (id);

ALTER TABLE ONLY sagabox_courier.inbox_locks
    ADD CONSTRAINT inbox_locks_pkey PRIMARY KEY (consumer);

ALTER TABLE ONLY sagabox_courier.inbox_pending
    ADD CONSTRAINT inbox_pending_pkey PRIMARY KEY (identity, consumer);

ALTER TABLE ONLY sagabox_courier.inbox_workers
    ADD CONSTRAINT inbox_workers_pkey PRIMARY KEY (id);

ALTER TABLE ONLY sagabox_courier.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (part, version);

ALTER TABLE ONLY sagabox_courier.outbox_held_keys
    ADD CONSTRAINT outbox_held_keys_letter_id_key UNIQUE (letter_id);

ALTER TABLE ONLY sagabox_courier.outbox_held_keys
    ADD CONSTRAINT outbox_held_keys_pkey PRIMARY KEY (key, topic);

ALTER TABLE ONLY sagabox_courier.outbox_held
    ADD CONSTRAINT outbox_held_pkey PRIMARY KEY (key, topic, seq);

ALTER TABLE ONLY sagabox_courier.outbox_run
    ADD CONSTRAINT outbox_run_pkey PRIMARY KEY (one);

ALTER TABLE ONLY sagabox_courier.outbox_shards
    ADD CONSTRAINT outbox_shards_pkey PRIMARY KEY (shard);

ALTER TABLE ONLY sagabox_courier.processed_steps_horizon
    ADD CONSTRAINT processed_steps_horizon_pkey PRIMARY KEY (single);

ALTER TABLE ONLY sagabox_courier.processed_steps
    ADD CONSTRAINT processed_steps_pkey PRIMARY KEY (step_id);

ALTER TABLE ONLY sagabox_ledger.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (stream, version);

ALTER TABLE ONLY sagabox_ledger.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (part, version);

ALTER TABLE ONLY sagabox_ledger.outbox_held_keys
    ADD CONSTRAINT outbox_held_keys_letter_id_key UNIQUE (letter_id);

ALTER TABLE ONLY sagabox_ledger.outbox_held_keys
    ADD CONSTRAINT outbox_held_keys_pkey PRIMARY KEY (key, topic);

ALTER TABLE ONLY sagabox_ledger.outbox_held
    ADD CONSTRAINT outbox_held_pkey PRIMARY KEY (key, topic, seq);

ALTER TABLE ONLY sagabox_ledger.outbox_run
    ADD CONSTRAINT outbox_run_pkey PRIMARY KEY (one);

ALTER TABLE ONLY sagabox_ledger.outbox_shards
    ADD CONSTRAINT outbox_shards_pkey PRIMARY KEY (shard);

ALTER TABLE ONLY sagabox_ledger.projections
    ADD CONSTRAINT projections_home_key UNIQUE (home);

ALTER TABLE ONLY sagabox_ledger.projections
    ADD CONSTRAINT projections_pkey PRIMARY KEY (name, serving);

ALTER TABLE ONLY sagabox_ledger.snapshots
    ADD CONSTRAINT snapshots_pkey PRIMARY KEY (stream, reducer);

ALTER TABLE ONLY sagabox_ledger.streams
    ADD CONSTRAINT streams_pkey PRIMARY KEY (stream);

ALTER TABLE ONLY sagabox_listener.inbox_dead
    ADD CONSTRAINT inbox_dead_consumer_identity_key UNIQUE (consumer, identity);

ALTER TABLE ONLY sagabox_listener.inbox_dead
    ADD CONSTRAINT inbox_dead_pkey PRIMARY KEY (id);

ALTER TABLE ONLY sagabox_listener.inbox_locks
    ADD CONSTRAINT inbox_locks_pkey PRIMARY KEY (consumer);

ALTER TABLE ONLY sagabox_listener.inbox_pending
    ADD CONSTRAINT inbox_pending_pkey PRIMARY KEY (identity, consumer);

ALTER TABLE ONLY sagabox_listener.inbox_workers
    ADD CONSTRAINT inbox_workers_pkey PRIMARY KEY (id);

ALTER TABLE ONLY sagabox_listener.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (part, version);

ALTER TABLE ONLY sagabox_listener.processed_events_horizon
    ADD CONSTRAINT processed_events_horizon_pkey PRIMARY KEY (single);

ALTER TABLE ONLY sagabox_listener.processed_events
    ADD CONSTRAINT processed_events_pkey PRIMARY KEY (identity);

ALTER TABLE ONLY sagabox_orchestrator.business_keys
    ADD CONSTRAINT business_keys_pkey PRIMARY KEY (saga_id, name);

ALTER TABLE ONLY sagabox_orchestrator.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (saga_id, serial);

ALTER TABLE ONLY sagabox_orchestrator.inbox_dead
    ADD CONSTRAINT inbox_dead_consumer_identity_key UNIQUE (consumer, identity);

ALTER TABLE ONLY sagabox_orchestrator.inbox_dead
    ADD CONSTRAINT inbox_dead_pkey PRIMARY KEY (id);

ALTER TABLE ONLY sagabox_orchestrator.inbox_locks
    ADD CONSTRAINT inbox_locks_pkey PRIMARY KEY (consumer);

ALTER TABLE ONLY sagabox_orchestrator.inbox_pending
    ADD CONSTRAINT inbox_pending_pkey PRIMARY KEY (identity, consumer);

ALTER TABLE ONLY sagabox_orchestrator.inbox_workers
    ADD CONSTRAINT inbox_workers_pkey PRIMARY KEY (id);

ALTER TABLE ONLY sagabox_orchestrator.lock_checks
    ADD CONSTRAINT lock_checks_pkey PRIMARY KEY (id);

ALTER TABLE ONLY sagabox_orchestrator.locks
    ADD CONSTRAINT locks_pkey PRIMARY KEY (saga_id);

ALTER TABLE ONLY sagabox_orchestrator.mailbox
    ADD CONSTRAINT mailbox_pkey PRIMARY KEY (id);

ALTER TABLE ONLY sagabox_orchestrator.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (part, version);

ALTER TABLE ONLY sagabox_orchestrator.outbox_held_keys
    ADD CONSTRAINT outbox_held_keys_letter_id_key UNIQUE (letter_id);

ALTER TABLE ONLY sagabox_orchestrator.outbox_held_keys
    ADD CONSTRAINT outbox_held_keys_pkey PRIMARY KEY (key, topic);

ALTER TABLE ONLY sagabox_orchestrator.outbox_held
    ADD CONSTRAINT outbox_held_pkey PRIMARY KEY (key, topic, seq);

ALTER TABLE ONLY sagabox_orchestrator.outbox_run
    ADD CONSTRAINT outbox_run_pkey PRIMARY KEY (one);

ALTER TABLE ONLY sagabox_orchestrator.outbox_shards
    ADD CONSTRAINT outbox_shards_pkey PRIMARY KEY (shard);

ALTER TABLE ONLY sagabox_orchestrator.processed_events_horizon
    ADD CONSTRAINT processed_events_horizon_pkey PRIMARY KEY (single);

ALTER TABLE ONLY sagabox_orchestrator.processed_events
    ADD CONSTRAINT processed_events_pkey PRIMARY KEY (identity);

ALTER TABLE ONLY sagabox_orchestrator.replicas
    ADD CONSTRAINT replicas_pkey PRIMARY KEY (id);

ALTER TABLE ONLY sagabox_orchestrator.saga_versions
    ADD CONSTRAINT saga_versions_pkey PRIMARY KEY (saga, version);

ALTER TABLE ONLY sagabox_orchestrator.sagas
    ADD CONSTRAINT sagas_pkey PRIMARY KEY (id);

ALTER TABLE ONLY sagabox_orchestrator.signal_keys
    ADD CONSTRAINT signal_keys_pkey PRIMARY KEY (saga_id, key);

ALTER TABLE ONLY sagabox_publisher.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (part, version);

ALTER TABLE ONLY sagabox_publisher.outbox_held_keys
    ADD CONSTRAINT outbox_held_keys_letter_id_key UNIQUE (letter_id);

ALTER TABLE ONLY sagabox_publisher.outbox_held_keys
    ADD CONSTRAINT outbox_held_keys_pkey PRIMARY KEY (key, topic);

ALTER TABLE ONLY sagabox_publisher.outbox_held
    ADD CONSTRAINT outbox_held_pkey PRIMARY KEY (key, topic, seq);

ALTER TABLE ONLY sagabox_publisher.outbox_run
    ADD CONSTRAINT outbox_run_pkey PRIMARY KEY (one);

ALTER TABLE ONLY sagabox_publisher.outbox_shards
    ADD CONSTRAINT outbox_shards_pkey PRIMARY KEY (shard);

ALTER TABLE ONLY sagabox_stock.inbox_dead
    ADD CONSTRAINT inbox_dead_consumer_identity_key UNIQUE (consumer, identity);

ALTER TABLE ONLY sagabox_stock.inbox_dead
    ADD CONSTRAINT inbox_dead_pkey PRIMARY KEY (id);

ALTER TABLE ONLY sagabox_stock.inbox_locks
    ADD CONSTRAINT inbox_locks_pkey PRIMARY KEY (consumer);

ALTER TABLE ONLY sagabox_stock.inbox_pending
    ADD CONSTRAINT inbox_pending_pkey PRIMARY KEY (identity, consumer);

ALTER TABLE ONLY sagabox_stock.inbox_workers
    ADD CONSTRAINT inbox_workers_pkey PRIMARY KEY (id);

ALTER TABLE ONLY sagabox_stock.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (part, version);

ALTER TABLE ONLY sagabox_stock.outbox_held_keys
    ADD CONSTRAINT outbox_held_keys_letter_id_key UNIQUE (letter_id);

ALTER TABLE ONLY sagabox_stock.outbox_held_keys
    ADD CONSTRAINT outbox_held_keys_pkey PRIMARY KEY (key, topic);

ALTER TABLE ONLY sagabox_stock.outbox_held
    ADD CONSTRAINT outbox_held_pkey PRIMARY KEY (key, topic, seq);

ALTER TABLE ONLY sagabox_stock.outbox_run
    ADD CONSTRAINT outbox_run_pkey PRIMARY KEY (one);

ALTER TABLE ONLY sagabox_stock.outbox_shards
    ADD CONSTRAINT outbox_shards_pkey PRIMARY KEY (shard);

ALTER TABLE ONLY sagabox_stock.processed_steps_horizon
    ADD CONSTRAINT processed_steps_horizon_pkey PRIMARY KEY (single);

ALTER TABLE ONLY sagabox_stock.processed_steps
    ADD CONSTRAINT processed_steps_pkey PRIMARY KEY (step_id);

CREATE INDEX inbox_pending_due ON sagabox_bank.inbox_pending USING btree (consumer, queue, due_at) WHERE ((due_at IS NOT NULL) AND (suspicion < 2));

CREATE INDEX inbox_pending_lane ON sagabox_bank.inbox_pending USING btree (lane, consumer, seq) WHERE (lane IS NOT NULL);

CREATE INDEX inbox_pending_suspects ON sagabox_bank.inbox_pending USING btree (consumer, suspicion) WHERE ((due_at IS NOT NULL) AND (suspicion >= 2));

CREATE INDEX inbox_pending_worker ON sagabox_bank.inbox_pending USING btree (worker) WHERE (worker IS NOT NULL);

CREATE INDEX outbox_by_txid ON ONLY sagabox_bank.outbox USING btree (epoch, txid);

CREATE INDEX outbox_0_epoch_txid_idx ON sagabox_bank.outbox_0 USING btree (epoch, txid);

CREATE INDEX outbox_by_seq ON ONLY sagabox_bank.outbox USING btree (seq);

CREATE INDEX outbox_0_seq_idx ON sagabox_bank.outbox_0 USING btree (seq);

CREATE INDEX outbox_1_epoch_txid_idx ON sagabox_bank.outbox_1 USING btree (epoch, txid);

CREATE INDEX outbox_1_seq_idx ON sagabox_bank.outbox_1 USING btree (seq);

CREATE INDEX outbox_2_epoch_txid_idx ON sagabox_bank.outbox_2 USING btree (epoch, txid);

CREATE INDEX outbox_2_seq_idx ON sagabox_bank.outbox_2 USING btree (seq);

CREATE INDEX outbox_3_epoch_txid_idx ON sagabox_bank.outbox_3 USING btree (epoch, txid);

CREATE INDEX outbox_3_seq_idx ON sagabox_bank.outbox_3 USING btree (seq);

CREATE INDEX outbox_released_keys ON sagabox_bank.outbox_held_keys USING btree (key) WHERE (reason IS NULL);

CREATE INDEX processed_steps_keep_from ON sagabox_bank.processed_steps USING btree (keep_from) WHERE (keep_from IS NOT NULL);

CREATE INDEX inbox_pending_due ON sagabox_courier.inbox_pending USING btree (consumer, queue, due_at) WHERE ((due_at IS NOT NULL) AND (suspicion < 2));

CREATE INDEX inbox_pending_lane ON sagabox_courier.inbox_pending USING btree (lane, consumer, seq) WHERE (lane IS NOT NULL);

CREATE INDEX inbox_pending_suspects ON sagabox_courier.inbox_pending USING btree (consumer, suspicion) WHERE ((due_at IS NOT NULL) AND (suspicion >= 2));

CREATE INDEX inbox_pending_worker ON sagabox_courier.inbox_pending USING btree (worker) WHERE (worker IS NOT NULL);

CREATE INDEX outbox_by_txid ON ONLY sagabox_courier.outbox USING btree (epoch, txid);

CREATE INDEX outbox_0_epoch_txid_idx ON sagabox_courier.outbox_0 USING btree (epoch, txid);

CREATE INDEX outbox_by_seq ON ONLY sagabox_courier.outbox USING btree (seq);

CREATE INDEX outbox_0_seq_idx ON sagabox_courier.outbox_0 USING btree (seq);

CREATE INDEX outbox_1_epoch_txid_idx ON sagabox_courier.outbox_1 USING btree (epoch, txid);

CREATE INDEX outbox_1_seq_idx ON sagabox_courier.outbox_1 USING btree (seq);

CREATE INDEX outbox_2_epoch_txid_idx ON sagabox_courier.outbox_2 USING btree (epoch, txid);

CREATE INDEX outbox_2_seq_idx ON sagabox_courier.outbox_2 USING btree (seq);

CREATE INDEX outbox_3_epoch_txid_idx ON sagabox_courier.outbox_3 USING btree (epoch, txid);

CREATE INDEX outbox_3_seq_idx ON sagabox_courier.outbox_3 USING btree (seq);

CREATE INDEX outbox_released_keys ON sagabox_courier.outbox_held_keys USING btree (key) WHERE (reason IS NULL);

CREATE INDEX processed_steps_keep_from ON sagabox_courier.processed_steps USING btree (keep_from) WHERE (keep_from IS NOT NULL);

CREATE UNIQUE INDEX events_by_key ON sagabox_ledger.events USING btree (stream, idempotency_key) WHERE (idempotency_key IS NOT NULL);

CREATE UNIQUE INDEX events_by_seq ON sagabox_ledger.events USING btree (seq);

CREATE INDEX events_by_txid ON sagabox_ledger.events USING btree (epoch, txid);

CREATE INDEX outbox_by_txid ON ONLY sagabox_ledger.outbox USING btree (epoch, txid);

CREATE INDEX outbox_0_epoch_txid_idx ON sagabox_ledger.outbox_0 USING btree (epoch, txid);

CREATE INDEX outbox_by_seq ON ONLY sagabox_ledger.outbox USING btree (seq);

CREATE INDEX outbox_0_seq_idx ON sagabox_ledger.outbox_0 USING btree (seq);

CREATE INDEX outbox_1_epoch_txid_idx ON sagabox_ledger.outbox_1 USING btree (epoch, txid);

CREATE INDEX outbox_1_seq_idx ON sagabox_ledger.outbox_1 USING btree (seq);

CREATE INDEX outbox_2_epoch_txid_idx ON sagabox_ledger.outbox_2 USING btree (epoch, txid);

CREATE INDEX outbox_2_seq_idx ON sagabox_ledger.outbox_2 USING btree (seq);

CREATE INDEX outbox_3_epoch_txid_idx ON sagabox_ledger.outbox_3 USING btree (epoch, txid);

CREATE INDEX outbox_3_seq_idx ON sagabox_ledger.outbox_3 USING btree (seq);

CREATE INDEX outbox_released_keys ON sagabox_ledger.outbox_held_keys USING btree (key) WHERE (reason IS NULL);

CREATE INDEX inbox_pending_due ON sagabox_listener.inbox_pending USING btree (consumer, queue, due_at) WHERE ((due_at IS NOT NULL) AND (suspicion < 2));

CREATE INDEX inbox_pending_lane ON sagabox_listener.inbox_pending USING btree (lane, consumer, seq) WHERE (lane IS NOT NULL);

CREATE INDEX inbox_pending_suspects ON sagabox_listener.inbox_pending USING btree (consumer, suspicion) WHERE ((due_at IS NOT NULL) AND (suspicion >= 2));

CREATE INDEX inbox_pending_worker ON sagabox_listener.inbox_pending USING btree (worker) WHERE (worker IS NOT NULL);

CREATE INDEX processed_events_keep_from ON sagabox_listener.processed_events USING btree (keep_from) WHERE (keep_from IS NOT NULL);

CREATE INDEX business_keys_by_value ON sagabox_orchestrator.business_keys USING btree (value, created_at, saga_id, name);

CREATE INDEX inbox_pending_due ON sagabox_orchestrator.inbox_pending USING btree (consumer, queue, due_at) WHERE ((due_at IS NOT NULL) AND (suspicion < 2));

CREATE INDEX inbox_pending_lane ON sagabox_orchestrator.inbox_pending USING btree (lane, consumer, seq) WHERE (lane IS NOT NULL);

CREATE INDEX inbox_pending_suspects ON sagabox_orchestrator.inbox_pending USING btree (consumer, suspicion) WHERE ((due_at IS NOT NULL) AND (suspicion >= 2));

CREATE INDEX inbox_pending_worker ON sagabox_orchestrator.inbox_pending USING btree (worker) WHERE (worker IS NOT NULL);

CREATE UNIQUE INDEX locks_held ON sagabox_orchestrator.locks USING btree (key) WHERE held;

CREATE INDEX locks_in_line ON sagabox_orchestrator.locks USING btree (key, place);

CREATE INDEX mailbox_by_saga ON sagabox_orchestrator.mailbox USING btree (saga_id, id) WHERE (saga_id IS NOT NULL);

CREATE INDEX mailbox_due ON sagabox_orchestrator.mailbox USING btree (due_at);

CREATE INDEX outbox_by_txid ON ONLY sagabox_orchestrator.outbox USING btree (epoch, txid);

CREATE INDEX outbox_0_epoch_txid_idx ON sagabox_orchestrator.outbox_0 USING btree (epoch, txid);

CREATE INDEX outbox_by_seq ON ONLY sagabox_orchestrator.outbox USING btree (seq);

CREATE INDEX outbox_0_seq_idx ON sagabox_orchestrator.outbox_0 USING btree (seq);

CREATE INDEX outbox_1_epoch_txid_idx ON sagabox_orchestrator.outbox_1 USING btree (epoch, txid);

CREATE INDEX outbox_1_seq_idx ON sagabox_orchestrator.outbox_1 USING btree (seq);

CREATE INDEX outbox_2_epoch_txid_idx ON sagabox_orchestrator.outbox_2 USING btree (epoch, txid);

CREATE INDEX outbox_2_seq_idx ON sagabox_orchestrator.outbox_2 USING btree (seq);

CREATE INDEX outbox_3_epoch_txid_idx ON sagabox_orchestrator.outbox_3 USING btree (epoch, txid);

CREATE INDEX outbox_3_seq_idx ON sagabox_orchestrator.outbox_3 USING btree (seq);

CREATE INDEX outbox_released_keys ON sagabox_orchestrator.outbox_held_keys USING btree (key) WHERE (reason IS NULL);

CREATE INDEX processed_events_keep_from ON sagabox_orchestrator.processed_events USING btree (keep_from) WHERE (keep_from IS NOT NULL);

CREATE INDEX sagas_by_status ON sagabox_orchestrator.sagas USING btree (status, saga, version, end_state, created_at, id) WHERE (status IS NOT NULL);

CREATE INDEX sagas_paused ON sagabox_orchestrator.sagas USING btree (status, saga, version, end_state, created_at, id) WHERE paused;

CREATE INDEX sagas_stuck ON sagabox_orchestrator.sagas USING btree (cause, subject, created_at, id) WHERE (cause IS NOT NULL);

CREATE INDEX sagas_to_purge ON sagabox_orchestrator.sagas USING btree (ended_at) WHERE (ended_at IS NOT NULL);

CREATE INDEX sagas_to_wake ON sagabox_orchestrator.sagas USING btree (wake_at) WHERE (wake_at IS NOT NULL);

CREATE INDEX outbox_by_txid ON ONLY sagabox_publisher.outbox USING btree (epoch, txid);

CREATE INDEX outbox_0_epoch_txid_idx ON sagabox_publisher.outbox_0 USING btree (epoch, txid);

CREATE INDEX outbox_by_seq ON ONLY sagabox_publisher.outbox USING btree (seq);

CREATE INDEX outbox_0_seq_idx ON sagabox_publisher.outbox_0 USING btree (seq);

CREATE INDEX outbox_1_epoch_txid_idx ON sagabox_publisher.outbox_1 USING btree (epoch, txid);

CREATE INDEX outbox_1_seq_idx ON sagabox_publisher.outbox_1 USING btree (seq);

CREATE INDEX outbox_2_epoch_txid_idx ON sagabox_publisher.outbox_2 USING btree (epoch, txid);

CREATE INDEX outbox_2_seq_idx ON sagabox_publisher.outbox_2 USING btree (seq);

CREATE INDEX outbox_3_epoch_txid_idx ON sagabox_publisher.outbox_3 USING btree (epoch, txid);

CREATE INDEX outbox_3_seq_idx ON sagabox_publisher.outbox_3 USING btree (seq);

CREATE INDEX outbox_released_keys ON sagabox_publisher.outbox_held_keys USING btree (key) WHERE (reason IS NULL);

CREATE INDEX inbox_pending_due ON sagabox_stock.inbox_pending USING btree (consumer, queue, due_at) WHERE ((due_at IS NOT NULL) AND (suspicion < 2));

CREATE INDEX inbox_pending_lane ON sagabox_stock.inbox_pending USING btree (lane, consumer, seq) WHERE (lane IS NOT NULL);

CREATE INDEX inbox_pending_suspects ON sagabox_stock.inbox_pending USING btree (consumer, suspicion) WHERE ((due_at IS NOT NULL) AND (suspicion >= 2));

CREATE INDEX inbox_pending_worker ON sagabox_stock.inbox_pending USING btree (worker) WHERE (worker IS NOT NULL);

CREATE INDEX outbox_by_txid ON ONLY sagabox_stock.outbox USING btree (epoch, txid);

CREATE INDEX outbox_0_epoch_txid_idx ON sagabox_stock.outbox_0 USING btree (epoch, txid);

CREATE INDEX outbox_by_seq ON ONLY sagabox_stock.outbox USING btree (seq);

CREATE INDEX outbox_0_seq_idx ON sagabox_stock.outbox_0 USING btree (seq);

CREATE INDEX outbox_1_epoch_txid_idx ON sagabox_stock.outbox_1 USING btree (epoch, txid);

CREATE INDEX outbox_1_seq_idx ON sagabox_stock.outbox_1 USING btree (seq);

CREATE INDEX outbox_2_epoch_txid_idx ON sagabox_stock.outbox_2 USING btree (epoch, txid);

CREATE INDEX outbox_2_seq_idx ON sagabox_stock.outbox_2 USING btree (seq);

CREATE INDEX outbox_3_epoch_txid_idx ON sagabox_stock.outbox_3 USING btree (epoch, txid);

CREATE INDEX outbox_3_seq_idx ON sagabox_stock.outbox_3 USING btree (seq);

CREATE INDEX outbox_released_keys ON sagabox_stock.outbox_held_keys USING btree (key) WHERE (reason IS NULL);

CREATE INDEX processed_steps_keep_from ON sagabox_stock.processed_steps USING btree (keep_from) WHERE (keep_from IS NOT NULL);

ALTER INDEX sagabox_bank.outbox_by_txid ATTACH PARTITION sagabox_bank.outbox_0_epoch_txid_idx;

ALTER INDEX sagabox_bank.outbox_by_seq ATTACH PARTITION sagabox_bank.outbox_0_seq_idx;

ALTER INDEX sagabox_bank.outbox_by_txid ATTACH PARTITION sagabox_bank.outbox_1_epoch_txid_idx;

ALTER INDEX sagabox_bank.outbox_by_seq ATTACH PARTITION sagabox_bank.outbox_1_seq_idx;

ALTER INDEX sagabox_bank.outbox_by_txid ATTACH PARTITION sagabox_bank.outbox_2_epoch_txid_idx;

ALTER INDEX sagabox_bank.outbox_by_seq ATTACH PARTITION sagabox_bank.outbox_2_seq_idx;

ALTER INDEX sagabox_bank.outbox_by_txid ATTACH PARTITION sagabox_bank.outbox_3_epoch_txid_idx;

ALTER INDEX sagabox_bank.outbox_by_seq ATTACH PARTITION sagabox_bank.outbox_3_seq_idx;

ALTER INDEX sagabox_courier.outbox_by_txid ATTACH PARTITION sagabox_courier.outbox_0_epoch_txid_idx;

ALTER INDEX sagabox_courier.outbox_by_seq ATTACH PARTITION sagabox_courier.outbox_0_seq_idx;

ALTER INDEX sagabox_courier.outbox_by_txid ATTACH PARTITION sagabox_courier.outbox_1_epoch_txid_idx;

ALTER INDEX sagabox_courier.outbox_by_seq ATTACH PARTITION sagabox_courier.outbox_1_seq_idx;

ALTER INDEX sagabox_courier.outbox_by_txid ATTACH PARTITION sagabox_courier.outbox_2_epoch_txid_idx;

ALTER INDEX sagabox_courier.outbox_by_seq ATTACH PARTITION sagabox_courier.outbox_2_seq_idx;

ALTER INDEX sagabox_courier.outbox_by_txid ATTACH PARTITION sagabox_courier.outbox_3_epoch_txid_idx;

ALTER INDEX sagabox_courier.outbox_by_seq ATTACH PARTITION sagabox_courier.outbox_3_seq_idx;

ALTER INDEX sagabox_ledger.outbox_by_txid ATTACH PARTITION sagabox_ledger.outbox_0_epoch_txid_idx;

ALTER INDEX sagabox_ledger.outbox_by_seq ATTACH PARTITION sagabox_ledger.outbox_0_seq_idx;

ALTER INDEX sagabox_ledger.outbox_by_txid ATTACH PARTITION sagabox_ledger.outbox_1_epoch_txid_idx;

ALTER INDEX sagabox_ledger.outbox_by_seq ATTACH PARTITION sagabox_ledger.outbox_1_seq_idx;

ALTER INDEX sagabox_ledger.outbox_by_txid ATTACH PARTITION sagabox_ledger.outbox_2_epoch_txid_idx;

ALTER INDEX sagabox_ledger.outbox_by_seq ATTACH PARTITION sagabox_ledger.outbox_2_seq_idx;

ALTER INDEX sagabox_ledger.outbox_by_txid ATTACH PARTITION sagabox_ledger.outbox_3_epoch_txid_idx;

ALTER INDEX sagabox_ledger.outbox_by_seq ATTACH PARTITION sagabox_ledger.outbox_3_seq_idx;

ALTER INDEX sagabox_orchestrator.outbox_by_txid ATTACH PARTITION sagabox_orchestrator.outbox_0_epoch_txid_idx;

ALTER INDEX sagabox_orchestrator.outbox_by_seq ATTACH PARTITION sagabox_orchestrator.outbox_0_seq_idx;

ALTER INDEX sagabox_orchestrator.outbox_by_txid ATTACH PARTITION sagabox_orchestrator.outbox_1_epoch_txid_idx;

ALTER INDEX sagabox_orchestrator.outbox_by_seq ATTACH PARTITION sagabox_orchestrator.outbox_1_seq_idx;

ALTER INDEX sagabox_orchestrator.outbox_by_txid ATTACH PARTITION sagabox_orchestrator.outbox_2_epoch_txid_idx;

ALTER INDEX sagabox_orchestrator.outbox_by_seq ATTACH PARTITION sagabox_orchestrator.outbox_2_seq_idx;

ALTER INDEX sagabox_orchestrator.outbox_by_txid ATTACH PARTITION sagabox_orchestrator.outbox_3_epoch_txid_idx;

ALTER INDEX sagabox_orchestrator.outbox_by_seq ATTACH PARTITION sagabox_orchestrator.outbox_3_seq_idx;

ALTER INDEX sagabox_publisher.outbox_by_txid ATTACH PARTITION sagabox_publisher.outbox_0_epoch_txid_idx;

ALTER INDEX sagabox_publisher.outbox_by_seq ATTACH PARTITION sagabox_publisher.outbox_0_seq_idx;

ALTER INDEX sagabox_publisher.outbox_by_txid ATTACH PARTITION sagabox_publisher.outbox_1_epoch_txid_idx;

ALTER INDEX sagabox_publisher.outbox_by_seq ATTACH PARTITION sagabox_publisher.outbox_1_seq_idx;

ALTER INDEX sagabox_publisher.outbox_by_txid ATTACH PARTITION sagabox_publisher.outbox_2_epoch_txid_idx;

ALTER INDEX sagabox_publisher.outbox_by_seq ATTACH PARTITION sagabox_publisher.outbox_2_seq_idx;

ALTER INDEX sagabox_publisher.outbox_by_txid ATTACH PARTITION sagabox_publisher.outbox_3_epoch_txid_idx;

ALTER INDEX sagabox_publisher.outbox_by_seq ATTACH PARTITION sagabox_publisher.outbox_3_seq_idx;

ALTER INDEX sagabox_stock.outbox_by_txid ATTACH PARTITION sagabox_stock.outbox_0_epoch_txid_idx;

ALTER INDEX sagabox_stock.outbox_by_seq ATTACH PARTITION sagabox_stock.outbox_0_seq_idx;

ALTER INDEX sagabox_stock.outbox_by_txid ATTACH PARTITION sagabox_stock.outbox_1_epoch_txid_idx;

ALTER INDEX sagabox_stock.outbox_by_seq ATTACH PARTITION sagabox_stock.outbox_1_seq_idx;

ALTER INDEX sagabox_stock.outbox_by_txid ATTACH PARTITION sagabox_stock.outbox_2_epoch_txid_idx;

ALTER INDEX sagabox_stock.outbox_by_seq ATTACH PARTITION sagabox_stock.outbox_2_seq_idx;

ALTER INDEX sagabox_stock.outbox_by_txid ATTACH PARTITION sagabox_stock.outbox_3_epoch_txid_idx;

ALTER INDEX sagabox_stock.outbox_by_seq ATTACH PARTITION sagabox_stock.outbox_3_seq_idx;

CREATE TRIGGER count_delete AFTER DELETE ON sagabox_orchestrator.sagas REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION sagabox_orchestrator.count_delete();

CREATE TRIGGER count_insert AFTER INSERT ON sagabox_orchestrator.sagas REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION sagabox_orchestrator.count_insert();

CREATE TRIGGER count_update AFTER UPDATE ON sagabox_orchestrator.sagas REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION sagabox_orchestrator.count_update();

-- PostgreSQL database dump complete


